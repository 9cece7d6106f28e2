/* Assertions that stay in release builds. They catch our own bugs: no input may trip one. */
#ifndef WEIR_BASE_ASSERT_INVARIANT_H
#define WEIR_BASE_ASSERT_INVARIANT_H

#define INVARIANT(condition) ((condition) ? (void)0 : invariant_broken(#condition, __FILE__, __LINE__))
#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define PRINTF_LIKE(format_index, first_index) __attribute__((format(printf, format_index, first_index)))

_Noreturn void invariant_broken(const char *condition, const char *file, int line);

#endif
