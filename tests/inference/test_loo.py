import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from askwise.inference.bayes import loo


@st.composite
def problems(draw):
    """A prior and likelihoods with zeros among them, of which the first hypothesis has none."""
    rng = np.random.default_rng(draw(st.integers(0, 10**6)))
    hypotheses, distinct, count = (draw(st.integers(1, most)) for most in (5, 4, 9))
    chances = rng.random((distinct + 1, hypotheses))
    chances[:, 1:] *= rng.random((distinct + 1, hypotheses - 1)) > 0.3
    groups = np.unique(rng.integers(3, size=count), return_inverse=True)[1]
    return chances[0] / chances[0].sum(), chances[1:], rng.integers(distinct, size=count), groups


def log(chances):
    with np.errstate(divide="ignore"):
        return np.log(chances)


def evidence(prior, likelihoods):
    return np.log(prior @ likelihoods.prod(axis=0))


@given(problems())
def test_a_group_is_predicted_by_the_ratio_of_evidence_with_and_without_it(problem):
    prior, table, rows, groups = problem
    joint = loo.Tally.of(log(prior)).plus(loo.Tally.of(log(table[rows])).combined(1.0 + 0 * rows))
    without, within = loo.held_out_groups(joint, log(table), rows, groups)

    whole = evidence(prior, table[rows])
    for group in range(groups.max() + 1):
        twice = np.concatenate([rows, rows[groups == group]])
        assert without[group] == pytest.approx(
            whole - evidence(prior, table[rows[groups != group]])
        )
        assert within[group] == pytest.approx(evidence(prior, table[twice]) - whole)


@given(problems(), st.integers(1, 12))
def test_one_step_terms_add_up_to_the_evidence_of_every_prefix(problem, block):
    prior, table, rows, _ = problem
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(loo, "_BLOCK_ENTRIES", block)
        terms = loo.one_step_ahead(log(prior), log(table), rows)
    prefixes = [evidence(prior, table[rows[: end + 1]]) for end in range(len(rows))]
    assert_allclose(terms.cumsum(), prefixes, atol=1e-12)
