from pydantic import Field

from cohortml.config.strict import Section

# Wording or a figure that fewer patients share could point to one of them.
LEAST_PATIENTS = 11


class ReleaseSettings(Section):
    # No count from 1 to this is shown, or can be worked out. 10 is the rule of the US CMS.
    redact_up_to: int = Field(10, ge=1)
