"""Settings for fine-tuning a transformer."""

from typing import Self

from pydantic import Field, ValidationInfo, field_validator, model_validator

from cohortml.config.strict import Section


class TransformerSettings(Section):
    # A Hugging Face name, which is downloaded for training, or a folder.
    name: str = "FacebookAI/roberta-base"
    # In word pieces, the model's own start and end marks included.
    window: int = Field(512, ge=8)
    overlap: int = Field(0, ge=0)
    # Train on at most this many of a document's windows, drawn anew each epoch. Scoring reads all.
    windows_per_document: int | None = Field(None, ge=1)
    epochs: int = Field(10, ge=1)
    # Stop after this many epochs without a lower validation loss.
    patience: int = Field(2, ge=1)
    batch_size: int = Field(8, ge=1)
    learning_rate: float = Field(2e-5, gt=0)
    # For training: faster on processors that have this type, and far slower on others. Unset, it
    # is used on a GPU that has it. Scoring is in full precision, so that all machines agree.
    bfloat16: bool | None = None

    @field_validator("name")
    @classmethod
    def _find_folder(cls, name: str, info: ValidationInfo) -> str:
        return str(info.context / name) if info.context and (info.context / name).is_dir() else name

    @model_validator(mode="after")
    def _check_overlap(self) -> Self:
        if self.overlap > self.window // 2:
            raise ValueError("overlap can be at most half of window")
        return self
