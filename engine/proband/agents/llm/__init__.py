"""This package lets a language model take part in a study.

There are two tasks. `page_task` plays a model's turn on a page, and `call_task` serves `LLM.ask`
inside a `Call`. The other modules are their parts, in the order in which a turn uses them:

- `questionnaire` writes a page as text with numbered questions.
- `settings`, `memory` and `prompts` make a request of it.
- `accounting.ModelCall` sees to the cache, the budget, stand-ins, erasures and the log.
  `logged_tries` has the form in which a try is logged.
- `stand_in` writes the reply when a bot plays in place of the model.
- The package `agents.endpoints` sends the request.
- `silent_changes` warns if the endpoint has cut the prompt or capped the temperature.
- `reply_parser` reads the reply, and `judging` lets the page check it.
- `outcomes` lists how a try can end, and what follows each outcome.
"""
