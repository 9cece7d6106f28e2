/* The release, as `weir --version`, the API and the packages have it. */
#ifndef WEIR_CEP_RELEASE_VERSION_H
#define WEIR_CEP_RELEASE_VERSION_H

#define WEIR_VERSION "0.1.0"

#endif
