"""What a problem file may say. Later releases may add keys, but never change what one means."""

from dataclasses import dataclass
from typing import Annotated, Any, Literal, Self, get_args, get_origin

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    GetCoreSchemaHandler,
    model_validator,
)
from pydantic_core import CoreSchema, core_schema

from askwise.files.text import tidy

VERSION = 1


@dataclass(frozen=True)
class OneOf:
    """Picks a union's member by the value's TOML type, so that errors speak of one form only."""

    expected: str

    def __get_pydantic_core_schema__(self, union: Any, handler: GetCoreSchemaHandler) -> CoreSchema:
        members = {_form(member): handler.generate_schema(member) for member in get_args(union)}

        def pick(value: Any) -> str:
            is_label = type(value) is int and "<number>" not in members
            return _form(str if is_label else type(value))

        return core_schema.tagged_union_schema(
            members,
            pick,
            custom_error_type="form",
            custom_error_message=f"Input should be {self.expected}",
        )


def _form(kind: Any) -> str:
    kind = get_args(kind)[0] if get_origin(kind) is Annotated else kind
    forms = {str: "<text>", int: "<number>", float: "<number>", list: "<array>", bool: "<other>"}
    return forms.get(get_origin(kind) or kind, "<table>")


def _label(value: Any) -> Any:
    return tidy(str(value)) if type(value) in (str, int) else value


def _keyword(value: Any) -> Any:
    return value.strip().lower() if isinstance(value, str) else value


Label = Annotated[str, BeforeValidator(_label), Field(min_length=1)]
File = Annotated[str, Field(min_length=1)]
Number = Annotated[float, Field(allow_inf_nan=False)]
Positive = Annotated[Number, Field(gt=0)]
Amount = Annotated[Number, Field(ge=0)]
Chance = Annotated[Number, Field(ge=0, le=1)]
Rationality = Annotated[float, Field(ge=0)]
Filled = Field(min_length=1)

#: The parameters that each distribution needs, and those that it may also have.
PARAMETERS = {
    "normal": (("mean", "sd"), ("low", "high")),
    "uniform": (("low", "high"), ()),
    "laplace": (("mean", "scale"), ()),
    "lognormal": (("median", "sigma"), ()),
}


class Section(BaseModel):
    """A TOML table. Unknown keys are refused, since a misspelt one would be silently ignored."""

    model_config = ConfigDict(extra="forbid", strict=True, frozen=True)


class Distribution(Section):
    """A continuous prior."""

    distribution: Annotated[
        Literal["normal", "uniform", "laplace", "lognormal"], BeforeValidator(_keyword)
    ]
    mean: Number | None = None
    sd: Positive | None = None
    low: Number | None = None
    high: Number | None = None
    scale: Positive | None = None
    median: Positive | None = None
    sigma: Positive | None = None

    @property
    def parameters(self) -> dict[str, float]:
        return self.model_dump(exclude_none=True, exclude={"distribution"})

    @model_validator(mode="after")
    def _complete(self) -> Self:
        needed, extra = PARAMETERS[self.distribution]
        if not set(needed) <= set(self.parameters) <= {*needed, *extra}:
            raise ValueError(f"a {self.distribution} distribution takes {' and '.join(needed)}")
        if self.low is not None and self.high is not None and self.low >= self.high:
            raise ValueError("low must be less than high")
        return self

    def __str__(self) -> str:
        numbers = ", ".join(f"{name} {value:g}" for name, value in self.parameters.items())
        return f"{self.distribution}({numbers})"


_FILE_OR_TABLE = OneOf("a file name or a table")
_UNCERTAIN = OneOf("a number, a list of numbers or a distribution")

States = Annotated[Label | list[Label], OneOf("a state or a list of states")]
Start = Annotated[
    Label | Annotated[list[Label], Filled] | Annotated[dict[Label, Chance], Filled],
    OneOf("a state, a list of states or a table of probabilities"),
]
Levels = Annotated[list[Number] | dict[Label, Number], OneOf("a list or a table of numbers")]
ByAction = Annotated[Number | dict[Label, Number], OneOf("a number, or a table of them by action")]
Entries = Annotated[File | Annotated[dict[Label, dict[Label, ByAction]], Filled], _FILE_OR_TABLE]
Hypotheses = Annotated[File | Annotated[dict[Label, dict[Label, Number]], Filled], _FILE_OR_TABLE]
Prior = Annotated[File | dict[Label, Amount], _FILE_OR_TABLE]
Weight = Annotated[Number | Annotated[list[Number], Filled] | Distribution, _UNCERTAIN]
Noise = Annotated[Rationality | Annotated[list[Rationality], Filled] | Distribution, _UNCERTAIN]


class ActionQuestions(Section):
    """What would you do in this state?"""

    cost: Amount = 0.0
    states: States | None = None


class RatingQuestions(ActionQuestions):
    """How good is this state?"""

    levels: Levels = Field(default_factory=lambda: {"bad": -1.0, "neutral": 0.0, "good": 1.0})


class ComparisonQuestions(Section):
    """Which of these routes is best?"""

    cost: Amount = 0.0
    options: int = Field(2, ge=2, le=9)
    count: int = Field(10, ge=1, le=200)
    length: int = Field(20, ge=1, le=1000)


class Questions(Section):
    """The kinds of question on offer."""

    action: ActionQuestions | None = None
    rating: RatingQuestions | None = None
    comparison: ComparisonQuestions | None = None

    @model_validator(mode="after")
    def _some(self) -> Self:
        if not (self.action or self.rating or self.comparison):
            raise ValueError("name at least one kind: action, rating or comparison")
        return self


class WordingSection(Section):
    """What the person is shown."""

    action: str | None = None
    rating: str | None = None
    comparison: str | None = None
    states: dict[Label, Label] = {}
    actions: dict[Label, Label] = {}


class ProblemFile(Section):
    """The whole file."""

    version: Literal[1] = 1
    title: str = ""
    description: str = ""

    transitions: File | None = None
    restrict_actions: bool = False
    map: str | None = None
    slip: Chance = 0.0
    legend: dict[Label, Label] = {}
    gymnasium: Label | None = None
    gymnasium_options: dict[str, Any] = {}
    discount: Chance
    start: Start | None = None
    terminal: States = Field(default_factory=list)

    rewards: Entries | None = None
    features: Entries | None = None
    paid: Annotated[Literal["acting", "entering"], BeforeValidator(_keyword)] = "acting"
    hypotheses: Hypotheses | None = None
    weights: dict[Label, Weight] = {}
    prior: Prior | None = None
    draws: int = Field(2000, ge=100)

    rationality: Noise = 1.0
    backup: Annotated[Literal["hard", "soft"], BeforeValidator(_keyword)] = "hard"
    lapse: Chance = 0.0

    questions: Questions = Questions(action=ActionQuestions())
    wording: WordingSection = WordingSection()

    @property
    def continuous(self) -> bool:
        return any(isinstance(x, Distribution) for x in (*self.weights.values(), self.rationality))

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        given = self.model_fields_set
        if len(given & {"transitions", "map", "gymnasium"}) != 1:
            raise ValueError("give the world by exactly one of transitions, map and gymnasium")
        owners = {
            "restrict_actions": "transitions",
            "slip": "map",
            "legend": "map",
            "gymnasium_options": "gymnasium",
        }
        for key, owner in owners.items():
            if key in given and owner not in given:
                raise ValueError(f"{key} applies only to a world given by {owner}")
        if self.rewards is None and not (self.weights or self.hypotheses):
            raise ValueError("say what the person might want, by rewards, hypotheses or weights")
        if self.rewards is not None and given & {"features", "hypotheses", "weights"}:
            raise ValueError("rewards cannot be combined with features, hypotheses or weights")
        if self.continuous:
            self._check_continuous()
        return self

    def _check_continuous(self) -> None:
        listed = any(isinstance(x, list) for x in (*self.weights.values(), self.rationality))
        if not any(isinstance(weight, Distribution) for weight in self.weights.values()):
            raise ValueError("with finite hypotheses, give an uncertain rationality as a list")
        if listed or self.hypotheses or self.prior is not None:
            raise ValueError(
                "weights with a distribution cannot be combined with lists, hypotheses or prior"
            )
        noise = self.rationality
        if (
            isinstance(noise, Distribution)
            and noise.median is None
            and (noise.low is None or noise.low < 0)
        ):
            raise ValueError("rationality cannot be negative: use a lognormal, or set low = 0")
