"""Who sits the exam: a model, a recording, an outside agent, or the delivery probe."""
