"""The study file: what to fit, and to which data."""

import math
import re
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator, model_validator

from pyorch.errors import InputError, suggestion

MOST_CLASSES = 10
MOST_OUTCOMES = 50

Positive = Annotated[float, Field(gt=0)]
Codes = list[float | str]
Family = Literal["normal", "lognormal", "student_t", "bernoulli", "poisson", "beta"]
# These are modelled through a link, in their own units. The others are standardised.
LINKED = ("bernoulli", "poisson", "beta")
_SPELLINGS = {"studentt": "student_t", "student": "student_t", "t": "student_t"}


class _Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, strict=True, allow_inf_nan=False)

    @classmethod
    def known_keys(cls) -> list[str]:
        return [field.alias or name for name, field in cls.model_fields.items()]

    @model_validator(mode="before")
    @classmethod
    def _only_known_keys(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        for key in given:
            if key not in cls.known_keys():
                raise ValueError(f'unknown key "{key}". {suggestion(str(key), cls.known_keys())}')
        # NumPy's scalars are numbers too.
        return {
            key: v.item() if hasattr(v, "dtype") and not v.shape else v for key, v in given.items()
        }


class Outcome(_Section):
    family: Family = "normal"
    df: Annotated[float, Field(ge=1, le=1000)] | None = None
    lower_limit: float | None = None
    upper_limit: float | None = None
    rounded_to: Positive | None = None
    covariates: str | None = None

    @field_validator("family", mode="before")
    @classmethod
    def _any_case(cls, family: Any) -> Any:
        if not isinstance(family, str):
            return family
        plain = re.sub(r"[-_ ]", "", family.lower())
        return _SPELLINGS.get(plain, plain)

    @model_validator(mode="after")
    def _usable_limits(self) -> Self:
        limits = [limit for limit in (self.lower_limit, self.upper_limit) if limit is not None]
        if self.family in LINKED and (limits or self.rounded_to):
            raise ValueError(f"a {self.family} outcome takes no limits and no rounded_to.")
        if self.df is not None and self.family != "student_t":
            raise ValueError('df is only for family = "student_t".')
        if len(limits) == 2 and limits[0] >= limits[1]:
            raise ValueError("lower_limit must be below upper_limit.")
        if self.family == "lognormal" and any(limit <= 0 for limit in limits):
            raise ValueError(
                "a lognormal outcome's limits must be above 0: give the assay's limit."
            )
        return self


class Priors(_Section):
    """On the standardised scale. Each reaches Stan as `prior_<name>`."""

    gate_intercept: Positive = 2.5
    gate_effect: Positive = 2.5
    intercept: Positive = 2.0
    effect: Positive = 1.0
    scale_median: Positive = 0.5
    scale_spread: Positive = 1.0


class Validation(_Section):
    adjust: str = "1"


class DataFile(_Section):
    path: str
    prefix: str = ""


class Study(_Section):
    data: list[DataFile] = []
    id: str | None = None
    classes: int | list[int] = 2
    gate: str = "1"
    anchor: str | None = None
    covariates: str = "1"
    where: str | None = None
    plot_against: str | None = None
    missing_codes: Codes | dict[str, Codes] = []
    decimal: Literal[".", ","] | None = None
    outcomes: dict[str, Outcome] = Field(min_length=1, max_length=MOST_OUTCOMES)
    priors: Priors = Priors()
    validation: dict[str, Validation] = Field({}, alias="validate")
    stan_data: dict[str, Any] = {}

    @property
    def counts(self) -> list[int]:
        """The numbers of classes to fit, rising."""
        return [self.classes] if isinstance(self.classes, int) else self.classes

    @field_validator("classes", mode="before")
    @classmethod
    def _usable_counts(cls, classes: Any) -> Any:
        several = isinstance(classes, list | tuple | range)
        counts = list(classes) if several else [classes]
        if not counts or any(type(n) is not int or not 1 <= n <= MOST_CLASSES for n in counts):
            raise ValueError(
                f"give a whole number from 1 to {MOST_CLASSES}, or a list such as [1, 2, 3]. "
                f"It is {classes!r:.60}."
            )
        return sorted(set(counts)) if several else classes

    @field_validator("validation", mode="before")
    @classmethod
    def _bare_formulas(cls, columns: Any) -> Any:
        if isinstance(columns, list) and all(isinstance(name, str) for name in columns):
            return {name: {} for name in columns}
        if not isinstance(columns, dict):
            return columns
        return {n: {"adjust": v or "1"} if isinstance(v, str) else v for n, v in columns.items()}

    @field_validator("stan_data", mode="before")
    @classmethod
    def _columns_or_numbers(cls, given: Any) -> Any:
        def numeric(value: Any) -> bool:
            if isinstance(value, list):
                return all(map(numeric, value))
            return isinstance(value, int | float) and math.isfinite(value)

        if not isinstance(given, dict):
            return given
        plain = {name: v.tolist() if hasattr(v, "dtype") else v for name, v in given.items()}
        for name, value in plain.items():
            if not isinstance(value, str) and not numeric(value):
                raise ValueError(f"{name} must be a column's name, a number or a list of numbers.")
        return plain

    @field_validator("data", mode="before")
    @classmethod
    def _one_or_many(cls, data: Any) -> Any:
        files = data if isinstance(data, list) else [data]
        return [{"path": str(file)} if isinstance(file, str | Path) else file for file in files]

    @field_validator("outcomes", mode="before")
    @classmethod
    def _bare_families(cls, outcomes: Any) -> Any:
        if not isinstance(outcomes, dict):
            return outcomes
        for name in outcomes.keys() & set(cls.known_keys()):
            if not isinstance(outcomes[name], dict):
                raise ValueError(
                    f'"{name}" is below [outcomes], so TOML reads it as one. Move it up.'
                )
        return {name: {"family": o} if isinstance(o, str) else o for name, o in outcomes.items()}

    @model_validator(mode="after")
    def _joinable(self) -> Self:
        if len(self.data) > 1 and not self.id:
            raise ValueError("several tables are joined on id, so set id.")
        if self.data and self.data[0].prefix:
            raise ValueError("the first table cannot have a prefix.")
        return self


def read_study(study: str | Path | Mapping[str, Any]) -> tuple[Study, Path]:
    """A validated study from a TOML file or a mapping, and the folder that its paths start in."""
    if isinstance(study, Mapping):
        return _validate(dict(study), "The study"), Path()
    path = Path(study)
    try:
        content = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise InputError(f"{path}: cannot read the study file ({error.strerror}).") from None
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise InputError(
            f"{path} is not a study file in UTF-8 TOML: {error}. "
            "`pyorch init TABLE` writes one for a table."
        ) from None
    return _validate(content, str(path)), path.parent


def _validate(content: dict[str, Any], source: str) -> Study:
    try:
        return Study.model_validate(content)
    except ValidationError as error:
        raise InputError("\n".join(_explain(found, source) for found in error.errors())) from None


def _explain(error: Any, source: str) -> str:
    place = ".".join(str(part) for part in error["loc"])
    if place == "outcomes" and error["type"] in ("missing", "too_short"):
        reason = 'name at least one under [outcomes], such as bmi = { family = "normal" }.'
    elif error["type"] == "value_error":
        reason = str(error["ctx"]["error"])
    elif error["type"] == "model_type":
        reason = f"give its settings in braces, such as {{}}. It is {error['input']!r:.60}."
    else:
        reason = f"{error['msg'][0].lower()}{error['msg'][1:]}, and it is {error['input']!r:.60}."
    return f"{source}{', ' if place else ''}{place}: {reason}"
