"""`opsmith test` on a project of right and wrong ops. One file, so that one process builds it."""

import signal

import pytest
from support import FULL, quick
from support.processes import python

RIGHT = ["log_sum", "rounded", "cube_root", "ramp", "put", "positives", "ticket", "narrow"]

# The one check that must fail, and a part of its message.
WRONG = {
    "mistyped_constant": ("formula", "but the formula gives"),
    "fixed_eps": ("formula", "but the formula gives"),
    "overflows": ("formula", "is inf, but the formula gives"),
    "last_tie": ("formula", "but the formula gives"),
    "one_option": ("formula", "but the formula gives"),
    "drops_tail": ("sizes", "but the formula gives"),
    "assumes_dense": ("layouts", "with x plain, not reversed"),
    "reads_past_end": ("layouts", "with x plain, not fenced"),
    "changes_argument": ("calls", "the call changed its argument x"),
    "keeps_state": ("calls", "give the op `unified: false`"),
    "panics_when_empty": ("sizes", "the kernel panicked"),
    "crashes": ("sizes", "the process crashed: Aborted"),
    "slightly_off": ("grad", "but finite differences give"),
    "wrong_below_zero": ("grad", "but finite differences give"),
    "single_precision": ("grad", "but finite differences give"),
    "forgets_scale": ("grad", "but finite differences give"),
    "loses_repeats": ("grad", "but finite differences give"),
    "second_order": ("grad2", "in the gradient of _first, grad_x"),
}

WRONG_SAMPLES = [
    ("{'x': [5.0]}", "a sample was refused: narrow: x must be from 100 to 101"),
    ("{'z': [100.5]}", "missing a required argument: 'x'"),
    ("[]", "gives no samples"),
]


@pytest.fixture(scope="module")
def wrong(command, planted):
    return command(planted, "--op", ",".join(WRONG))


@pytest.mark.parametrize("op", WRONG)
def test_a_fault_fails_the_check_that_looks_for_it(wrong, op):
    check, words = WRONG[op]
    assert wrong.status == 1
    # A fault in all values also shows at other sizes.
    assert set(wrong.cells(op, "FAIL")) - {"sizes"} == {check} - {"sizes"}, wrong.text
    assert words in wrong.failure(op, check)[0]


@pytest.mark.parametrize("op", [op for op in WRONG if op != "crashes"])
def test_the_script_shows_the_failure_again(wrong, op):
    _, script = wrong.failure(op, WRONG[op][0])
    assert len(script.splitlines()) < 20
    with pytest.raises(RuntimeError if op == "panics_when_empty" else AssertionError):
        exec(script, {})


def test_a_crash_has_a_script_and_the_checks_go_on(wrong):
    _, script = wrong.failure("crashes", "sizes")
    assert python("-c", script).returncode == -signal.SIGABRT
    assert wrong.table["crashes"]["layouts"] == "ok"


def test_a_kernel_that_hangs_is_stopped(command, planted):
    outcome = command(planted, "--op=hangs", "--timeout=1")
    assert "no answer in 1 s" in outcome.failure("hangs", "calls")[0]
    assert (outcome.status, outcome.cells("hangs", "ok")) == (1, [])


def test_right_ops_raise_no_alarm(command, planted):
    outcome = command(planted, "--op", ",".join(RIGHT))
    assert outcome.status == 0, outcome.text
    unchecked = {op: cells for op in RIGHT if (cells := outcome.cells(op, "unchecked"))}
    assert unchecked == {"ticket": ["layouts"]}, outcome.text
    assert [outcome.table[op]["grad"] for op in ("rounded", "cube_root", "ramp")] == ["ok"] * 3
    assert outcome.table["put"]["inplace"] == "ok"
    assert command(planted, "--op=ticket", "--strict").status == 1


def test_an_op_that_was_never_tried_does_not_pass(command, planted, tmp_path):
    (empty := tmp_path / "empty.py").touch()
    outcome = command(planted, "--op=narrow,undefined", "--samples", empty)
    assert outcome.status == 1
    assert {cell for row in outcome.table.values() for cell in row.values()} == {"unchecked", "-"}
    assert "no valid input was found (narrow: x must be from 100 to 101)" in outcome.text
    assert "no result was finite" in outcome.text


@pytest.mark.parametrize(
    ("sample", "words"),
    quick(WRONG_SAMPLES[:1], WRONG_SAMPLES),
)
def test_a_wrong_sample_fails(command, planted, tmp_path, sample, words):
    (file := tmp_path / "mine.py").write_text(f"def narrow():\n    return {sample}\n")
    outcome = command(planted, "--op=narrow", "--samples", file)
    assert outcome.status == 1
    assert words in outcome.failure("narrow", "calls")[0]


def test_an_approximation_or_an_estimator_can_be_allowed(command, planted):
    flags = "--op=mistyped_constant,wrong_below_zero", "--skip=wrong_below_zero:grad"
    outcome = command(planted, *flags, "--rtol=1e-4")
    assert outcome.status == 0, outcome.text
    assert outcome.table["wrong_below_zero"]["grad"] == "skipped"


@pytest.mark.parametrize("seed", quick([0], [0, 1]))
def test_the_seed_alone_fixes_an_ops_inputs(command, planted, wrong, seed):
    alone = command(planted, "--op=fixed_eps", "--skip=sizes,layouts", f"--seed={seed}")
    is_same = alone.failure("fixed_eps", "formula") == wrong.failure("fixed_eps", "formula")
    assert is_same == (seed == 0)


def test_what_a_framework_cannot_express_is_shown_as_refused(command, planted):
    frameworks = "torch,jax,paddle" if FULL else "jax"
    flags = "--op=positives,ticket", "--skip=sizes,layouts"
    outcome = command(planted, *flags, "--framework", frameworks)
    assert outcome.status == 0, outcome.text
    assert [outcome.table["positives"][check] for check in ("jax", "jax.jit")] == ["ok", "refused"]
    traced = ["torch.compile", "jax.jit", "to_static"] if FULL else ["jax.jit"]
    assert outcome.cells("ticket", "refused") == traced
    assert "the size of values depends on the data" in outcome.text
