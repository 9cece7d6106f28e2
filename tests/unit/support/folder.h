/* Temporary folders. */
#ifndef WEIR_TESTS_UNIT_SUPPORT_FOLDER_H
#define WEIR_TESTS_UNIT_SUPPORT_FOLDER_H

/* Returns the path of an empty one. */
char *folder_new(void);
/* Removes it with all that it holds, and frees the path. */
void folder_free(char *path);

#endif
