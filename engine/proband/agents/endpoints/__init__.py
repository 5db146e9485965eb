"""This package sends requests to language models. It knows nothing of studies or the log.

- `client` retries requests. It sends them through a `provider.Provider`, which is the
  `openai_provider` unless another is given.
- That one opens a `connection`, and reads `responses` or a `streamed_reply`.
"""
