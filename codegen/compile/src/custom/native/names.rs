//! An op's names in C, C++ and CUDA, which keep many for themselves.

/// Words that C or C++ reserves and Python does not.
const KEYWORDS: &str = "alignas alignof and_eq asm auto bitand bitor bool case catch char char8_t \
    char16_t char32_t compl concept const const_cast consteval constexpr constinit decltype default \
    delete do double dynamic_cast enum explicit export extern false float friend goto inline int long \
    main mutable namespace new noexcept not_eq nullptr operator or_eq private protected public \
    register reinterpret_cast requires restrict short signed sizeof static static_assert static_cast \
    struct switch template this thread_local throw true typedef typeid typename typeof union unsigned \
    using virtual void volatile wchar_t xor xor_eq";

/// Functions of numbers in the standard headers. Each also comes with a final `f` or `l`.
const STANDARD_FUNCTIONS: &str = "abs acos acosh asin asinh assoc_laguerre assoc_legendre atan \
    atan2 atanh beta cbrt ceil comp_ellint_1 comp_ellint_2 comp_ellint_3 copysign cos cosh \
    cyl_bessel_i cyl_bessel_j cyl_bessel_k cyl_neumann drem ellint_1 ellint_2 ellint_3 erf erfc exp \
    exp10 exp2 expint expm1 fabs fdim ffs finite floor fma fmax fmin fmod gamma gcd hypot ilogb \
    isfinite isgreater isinf isless isnan isnormal j0 j1 jn labs lcm ldexp lerp lgamma llabs llrint \
    llround log log10 log1p log2 logb lrint lround nearbyint nextafter nextdown nextup pow \
    remainder riemann_zeta rint round roundeven rsqrt scalb scalbln scalbn signbit significand sin \
    sinh sqrt tan tanh tgamma tolower toupper trunc y0 y1 yn";

/// Those that CUDA adds.
const CUDA_FUNCTIONS: &str = "cospi cyl_bessel_i0 cyl_bessel_i1 erfcinv erfcx erfinv fdivide max \
    min norm3d norm4d normcdf normcdfinv rcbrt rhypot rnorm3d rnorm4d sinpi";

/// The namespaces that a shim names.
const NAMESPACES: [&str; 3] = ["std", "opsmith", "kernels"];

pub fn identifier(name: &str) -> String {
    let is_keyword = KEYWORDS.split_whitespace().any(|keyword| keyword == name);
    if is_keyword { format!("{name}_") } else { name.to_owned() }
}

/// The name of a C++ kernel's type, which must hide no namespace from the types after it.
pub fn alias(name: &str) -> String {
    if NAMESPACES.contains(&name) { format!("{name}_") } else { identifier(name) }
}

/// Whether a C++ kernel of this name cannot be global. C++ prefers a standard function to a global
/// template of its name, and would run that instead.
pub fn is_taken(name: &str, is_cuda: bool) -> bool {
    let stem = name.strip_suffix(['f', 'l']).unwrap_or(name);
    let lists = [STANDARD_FUNCTIONS, if is_cuda { CUDA_FUNCTIONS } else { "" }];
    let mut functions = lists.into_iter().flat_map(str::split_whitespace);
    NAMESPACES.contains(&name) || functions.any(|it| it == name || it == stem)
}
