"""Field types shared by every input, and the one place where validation becomes a readable error."""

from collections.abc import Mapping
from typing import Annotated, Any, TypeVar

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from sidecar import limits
from sidecar.dates import time
from sidecar.errors import Invalid, TooLarge, quoted
from sidecar.text.values import CONTROL

M = TypeVar("M", bound=BaseModel)


class Input(BaseModel):
    # Build validators on first use, so that a command starts faster.
    model_config = ConfigDict(extra="forbid", defer_build=True)


class _Oversized(ValueError):
    pass


def _name(text: str) -> str:
    if not text.strip():
        raise ValueError("must not be blank")
    if CONTROL.search(text):
        raise ValueError("must not contain control characters")
    return text


def check_project(text: str) -> str:
    if len(text) > limits.PROJECT_CHARS or set(text) & set("/,*") or text in (".", ".."):
        raise ValueError(f"a project name has at most {limits.PROJECT_CHARS} characters and no / , or *")
    return _name(text)


def _content(text: str) -> str:
    if len(text) > limits.CONTENT_BYTES // 4 and len(text.encode()) > limits.CONTENT_BYTES:
        raise _Oversized("larger than 1 MiB; split it into several memories")
    return text


def _not_boolean(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("must be a number, not true or false")
    return value


def _listed(value: Any) -> Any:
    return [value] if isinstance(value, str) else value


def _digits_as_text(value: Any) -> Any:
    return str(value) if type(value) is int else value


Number = BeforeValidator(_not_boolean)
OneOrMany = BeforeValidator(_listed)

Label = Annotated[str, Field(max_length=limits.LABEL_CHARS), AfterValidator(_name)]
Id = Annotated[str, Field(max_length=limits.ID_CHARS), AfterValidator(_name)]
Title = Annotated[str, Field(max_length=limits.TITLE_CHARS)]
Content = Annotated[str, AfterValidator(_content)]
ProjectName = Annotated[str, AfterValidator(check_project)]
Share = Annotated[float, Field(ge=0, le=1), Number]
Count = Annotated[int, Field(ge=0, le=2**53), Number]
Limit = Annotated[int, Field(ge=1, le=limits.ITEMS), Number]

# Times are normalised to one ISO 8601 form, which `time.parse` can always read.
_Moment = Annotated[str, BeforeValidator(_digits_as_text)]
Time = Annotated[_Moment, AfterValidator(lambda text: time.iso(time.parse(text)))]
EndTime = Annotated[_Moment, AfterValidator(lambda text: time.iso(time.parse(text, end_of_day=True)))]
Deadline = Annotated[_Moment, AfterValidator(lambda text: time.iso(time.parse_deadline(text)))]


def validate(model: type[M], data: Any, place: str = "") -> M:
    try:
        return model.model_validate(data)
    except ValidationError as error:
        faults = error.errors(include_url=False)
        oversized = any(isinstance(fault.get("ctx", {}).get("error"), _Oversized) for fault in faults)
        message = "; ".join(_describe(fault, model, place) for fault in faults[:5])
        raise (TooLarge if oversized else Invalid)(message) from None


def _describe(fault: Mapping[str, Any], model: type[BaseModel], place: str) -> str:
    path = place + "".join(f"[{step}]" if isinstance(step, int) else f".{step[:80]}" for step in fault["loc"])
    match fault["type"]:
        case "missing":
            reason = "required"
        case "extra_forbidden" if len(fault["loc"]) == 1:
            reason = f"unknown; valid are {', '.join(model.model_fields) or 'none'}"
        case "extra_forbidden":
            reason = "unknown field"
        case "model_type" | "dict_type":
            reason = "must be a JSON object"
        case "literal_error":
            reason = f"{quoted(fault['input'])} is not one of {fault['ctx']['expected']}"
        case _:
            reason = fault["msg"].removeprefix("Value error, ")
    return f"{path.lstrip('.') or 'input'}: {reason}"
