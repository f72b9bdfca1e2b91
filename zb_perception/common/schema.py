"""Base of all typed settings and stored records."""

from typing import Annotated, Any, TypeVar

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from zb_perception.errors import ZbError

Fraction = Annotated[float, Field(ge=0, le=1)]
_Side = Annotated[int, Field(ge=64, le=4096, multiple_of=32)]
InputSize = tuple[_Side, _Side]

_S = TypeVar("_S", bound="Schema")


class Schema(BaseModel):
    """A frozen record that refuses unknown keys, NaN and infinity."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    @classmethod
    def parse(cls: type[_S], data: Any, source: object) -> _S:
        """Validate JSON bytes or plain values. A failure names `source` and the first bad keys."""
        try:
            return cls.model_validate_json(data) if isinstance(data, bytes) else cls.model_validate(data)
        except ValidationError as error:
            faults = [
                ": ".join(filter(None, (".".join(map(str, fault["loc"])), fault["msg"].removeprefix("Value error, "))))
                for fault in error.errors()[:3]
            ]
            raise ZbError(f"{source}: {'; '.join(faults)}") from error
