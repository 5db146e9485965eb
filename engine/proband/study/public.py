"""Collects the names that authors import from `proband`, which loads this module on first use.

The builder also finds the steps and fields that it offers here, in this order.
"""

from proband.core.custom_types import register_type as register_type
from proband.core.errors import StudyError as StudyError
from proband.study.actions import Action as Action
from proband.study.actions import Chat as Chat
from proband.study.agents import LLM as LLM
from proband.study.agents import Act as Act
from proband.study.agents import Scripted as Scripted
from proband.study.charts import Chart as Chart
from proband.study.definition import Study as Study
from proband.study.fields.captured import Captured as Captured
from proband.study.fields.choice import Choice as Choice
from proband.study.fields.choice import Choices as Choices
from proband.study.fields.choice import Ranking as Ranking
from proband.study.fields.custom import CustomField as CustomField
from proband.study.fields.numeric import Integer as Integer
from proband.study.fields.numeric import Money as Money
from proband.study.fields.numeric import Number as Number
from proband.study.fields.scales import Consent as Consent
from proband.study.fields.scales import Likert as Likert
from proband.study.fields.scales import YesNo as YesNo
from proband.study.fields.slider import Slider as Slider
from proband.study.fields.text import Date as Date
from proband.study.fields.text import Email as Email
from proband.study.fields.text import LongText as LongText
from proband.study.fields.text import Text as Text
from proband.study.fields.upload import Upload as Upload
from proband.study.forms.view import View as View
from proband.study.media.pictures import Picture as Picture
from proband.study.media.playing import Sound as Sound
from proband.study.media.playing import Video as Video
from proband.study.media.recording import Recording as Recording
from proband.study.steps.assign import Assign as Assign
from proband.study.steps.conjoint import Conjoint as Conjoint
from proband.study.steps.flow import Block as Block
from proband.study.steps.flow import Do as Do
from proband.study.steps.flow import End as End
from proband.study.steps.flow import If as If
from proband.study.steps.flow import Shuffle as Shuffle
from proband.study.steps.loops import ForEach as ForEach
from proband.study.steps.loops import Loop as Loop
from proband.study.steps.loops import Repeat as Repeat
from proband.study.steps.page import Page as Page
from proband.study.steps.quota import Quota as Quota
from proband.study.steps.score import Score as Score
from proband.study.steps.task import Task as Task
from proband.study.steps.waiting import Call as Call
from proband.study.steps.waiting import Match as Match
from proband.study.steps.waiting import Wait as Wait
from proband.study.tables.table import Table as Table
from proband.study.units import Group as Group
from proband.study.units import Player as Player
from proband.study.units import Session as Session
