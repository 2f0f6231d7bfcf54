# VAHANA_CFLAG(FLAG): add FLAG to WARN_CFLAGS if the compiler knows it.
AC_DEFUN([VAHANA_CFLAG], [
	AC_MSG_CHECKING([whether $CC accepts $1])
	vahana_cflags=$CFLAGS
	CFLAGS="$CFLAGS -Werror $1"
	AC_COMPILE_IFELSE([AC_LANG_SOURCE([[extern int unused;]])],
		[AC_MSG_RESULT([yes]); WARN_CFLAGS="$WARN_CFLAGS $1"],
		[AC_MSG_RESULT([no])])
	CFLAGS=$vahana_cflags
])

# VAHANA_LIBRARY(PREFIX, NAME, HEADER, FUNCTION, IF-MISSING): find libNAME and
# set PREFIX_CFLAGS and PREFIX_LIBS. Some distributions ship no .pc file.
AC_DEFUN([VAHANA_LIBRARY], [
	PKG_CHECK_MODULES([$1], [lib$2], [], [
		AC_CHECK_HEADER([$3], [AC_CHECK_LIB([$2], [$4], [$1_LIBS=-l$2], [$5])], [$5])
	])
])
