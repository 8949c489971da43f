//! Finds functions in the copy of PyTorch that is already loaded.

/// Looks in PyTorch's main library, and in those that it links.
///
/// # Safety
///
/// `F` must be the type of a pointer to that symbol.
pub unsafe fn symbol<F: Copy>(name: &str) -> Option<F> {
    // SAFETY: the caller vouches for the type.
    unsafe { symbol_in("libtorch_cpu", name) }
}

/// # Safety
///
/// As for [`symbol`].
#[cfg(unix)]
pub unsafe fn symbol_in<F: Copy>(library: &str, name: &str) -> Option<F> {
    use libloading::os::unix::{Library, RTLD_NOW};
    let file = format!("{library}{}", std::env::consts::DLL_SUFFIX);
    // SAFETY: `RTLD_NOLOAD` runs no code, and Python never unloads PyTorch.
    unsafe {
        let library = Library::open(Some(file.as_str()), RTLD_NOW | libc::RTLD_NOLOAD).ok()?;
        library.get::<F>(name).ok().map(|symbol| *symbol)
    }
}

#[cfg(not(unix))]
pub unsafe fn symbol_in<F: Copy>(_library: &str, _name: &str) -> Option<F> {
    None
}
