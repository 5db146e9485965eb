"""A session in which everyone waits for the last arrival."""

from proband import Page, Study, Wait

study = Study("Crowd", Wait(per="session"), Page("go"))
