//! Tells glibc's checked functions from their plain forms.

use rustc_hash::FxHashSet;
use std::sync::LazyLock;

/// The functions of glibc that have a `__…_chk` form.
static FORTIFIABLE: LazyLock<FxHashSet<&str>> = LazyLock::new(|| {
    "asprintf confstr dprintf explicit_bzero fgets fgets_unlocked fgetws fgetws_unlocked fprintf \
     fread fread_unlocked fwprintf getcwd getdomainname getgroups gethostname getlogin_r gets getwd \
     inet_ntop inet_pton longjmp mbsnrtowcs mbsrtowcs mbstowcs memcpy memmove mempcpy memset \
     obstack_printf obstack_vprintf poll ppoll pread pread64 printf ptsname_r read readlink \
     readlinkat realpath recv recvfrom snprintf sprintf stpcpy stpncpy strcat strcpy strlcat \
     strlcpy strncat strncpy swprintf syslog ttyname_r vasprintf vdprintf vfprintf vfwprintf \
     vprintf vsnprintf vsprintf vswprintf vsyslog vwprintf wcpcpy wcpncpy wcrtomb wcscat wcscpy \
     wcslcat wcslcpy wcsncat wcsncpy wcsnrtombs wcsrtombs wcstombs wctomb wmemcpy wmemmove \
     wmempcpy wmemset wprintf".split_whitespace().collect()
});

/// Whether a function is the checked form; `None` if it has only one.
pub fn is_fortified(name: &str) -> Option<bool> {
    let checked = name.strip_prefix("__").and_then(|name| name.strip_suffix("_chk"));
    FORTIFIABLE.contains(checked.unwrap_or(name)).then_some(checked.is_some())
}
