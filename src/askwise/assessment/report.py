"""What a diagnosis says."""

import textwrap
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from askwise.assessment.strict_json import jsonable
from askwise.models.inputs.words import counted, spelt_out

_WIDTH = 96


@dataclass(frozen=True)
class Finding:
    """The outcome of one check.

    Attributes
    ----------
    check
        Its name, such as ``"sampler"``.
    status
        ``"ok"``, ``"warning"``, or ``"skipped"`` when the check lacked what it needs.
    message
        The outcome in plain words.
    details
        The numbers behind the words.
    """

    check: str
    status: Literal["ok", "warning", "skipped"]
    message: str
    details: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True, repr=False)
class Diagnosis:
    """The findings of `diagnose`. Print it, or look one up by name: ``report["fit"]``."""

    findings: tuple[Finding, ...]

    @property
    def warnings(self) -> tuple[str, ...]:
        """The names of the checks that warn."""
        return tuple(finding.check for finding in self.findings if finding.status == "warning")

    @property
    def ok(self) -> bool:
        """Whether no check warns."""
        return not self.warnings

    def __contains__(self, check: str) -> bool:
        return any(finding.check == check for finding in self.findings)

    def __getitem__(self, check: str) -> Finding:
        found = {finding.check: finding for finding in self.findings}
        if check not in found:
            raise KeyError(f"there is no finding {check!r}, only {list(found)}")
        return found[check]

    def to_dict(self) -> dict[str, Any]:
        """The report as data that strict JSON can hold. NaN and infinity become None."""
        findings = {
            finding.check: {"status": finding.status, "message": finding.message, **finding.details}
            for finding in self.findings
        }
        return jsonable({"ok": self.ok, "warnings": self.warnings, "findings": findings})

    def __repr__(self) -> str:
        lines = [f"Diagnosis: {counted(len(self.warnings) or 'no', 'warning')}"]
        for finding in self.findings:
            status = "WARNING" if finding.status == "warning" else finding.status
            lead = f"  {status:<8} {finding.check:<10} "
            for paragraph in finding.message.split("\n"):
                indents: Any = {"initial_indent": lead, "subsequent_indent": " " * len(lead)}
                lines += textwrap.wrap(spelt_out(paragraph), _WIDTH, **indents)
                lead = " " * len(lead)
        return "\n".join(lines)
