import pytest


@pytest.fixture(scope="session")
def private_cache(tmp_path_factory):
    """A cache inside a broken Rust project, under a name that needs quoting."""
    project = tmp_path_factory.mktemp("project")
    (project / ".cargo").mkdir()
    (project / ".cargo/config.toml").write_text('[build]\nrustc = "no-such-compiler"\n')
    (project / "Cargo.toml").write_text('[workspace]\nmembers = ["missing"]\n')
    (project / "rust-toolchain.toml").write_text('[toolchain]\npath = "/no/such/toolchain"\n')
    return project / "caché {of} ops"


@pytest.fixture(scope="module", autouse=True)
def users_environment(private_cache):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("OPSMITH_CACHE_DIR", str(private_cache))
        # Under `cargo xtask`, this would hide a rust-toolchain file from rustup.
        patch.delenv("RUSTUP_TOOLCHAIN", raising=False)
        yield
