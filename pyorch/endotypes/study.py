"""The study file: what to fit, and to which data."""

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


class _Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, strict=True, allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        for key in given:
            if key not in cls.model_fields:
                raise ValueError(f'unknown key "{key}". {suggestion(str(key), cls.model_fields)}')
        # NumPy's scalars are numbers too.
        return {
            key: v.item() if hasattr(v, "dtype") and not v.shape else v for key, v in given.items()
        }


class Outcome(_Section):
    family: Literal["normal", "lognormal"] = "normal"
    lower_limit: float | None = None
    upper_limit: float | None = None
    rounded_to: Positive | None = None
    covariates: str | None = None

    @field_validator("family", mode="before")
    @classmethod
    def _any_case(cls, family: Any) -> Any:
        return family.lower().replace("-", "") if isinstance(family, str) else family

    @model_validator(mode="after")
    def _usable_limits(self) -> Self:
        limits = [limit for limit in (self.lower_limit, self.upper_limit) if limit is not None]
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


class DataFile(_Section):
    path: str
    prefix: str = ""


class Study(_Section):
    data: list[DataFile] = []
    id: str | None = None
    classes: int = Field(2, ge=1, le=MOST_CLASSES)
    gate: str = "1"
    anchor: str | None = None
    covariates: str = "1"
    where: str | None = None
    plot_against: str | None = None
    missing_codes: Codes | dict[str, Codes] = []
    decimal: Literal[".", ","] | None = None
    outcomes: dict[str, Outcome] = Field(min_length=1, max_length=MOST_OUTCOMES)
    priors: Priors = Priors()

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
        for name in outcomes.keys() & cls.model_fields.keys():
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
    else:
        reason = f"{error['msg'][0].lower()}{error['msg'][1:]}, and it is {error['input']!r:.60}."
    return f"{source}{', ' if place else ''}{place}: {reason}"
