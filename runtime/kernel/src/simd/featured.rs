//! Lets small functions use an instruction set.
//!
//! Each operation is a small function with the instruction set's features. The compiler optimises
//! it once, and inlines it into a kernel that has those features. A kernel's own code then holds one
//! call for each operation, which keeps it quick to compile.

/// Defines safe methods whose bodies may use the instruction set.
macro_rules! featured {
    (#[$features:meta] $(fn $name:ident($($x:ident: $type:ty),*) -> $result:ty $body:block)*) => {$(
        #[inline(always)]
        fn $name($($x: $type),*) -> $result {
            #[inline]
            #[$features]
            fn $name($($x: $type),*) -> $result $body
            // SAFETY: a type is used only where its instruction set is known to exist.
            unsafe { $name($($x),*) }
        }
    )*};
}

/// Defines a method that takes `self`, as `featured` does.
macro_rules! featured_method {
    (
        #[$features:meta]
        $name:ident($this:ident: $type:ty $(, $other:ident)?) -> $result:ty $body:block
    ) => {
        #[inline(always)]
        fn $name(self $(, $other: $type)?) -> $result {
            featured!(#[$features] fn body($this: $type $(, $other: $type)?) -> $result $body);
            body(self $(, $other)?)
        }
    };
}

/// Gives each function the attributes that it needs to use an instruction set.
macro_rules! functions {
    (#[$features:meta] $($function:item)*) => {$(#[inline] #[$features] $function)*};
}
