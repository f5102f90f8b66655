"""The agents that can be evaluated: a model, a recording, an outside agent, or the delivery probe."""
