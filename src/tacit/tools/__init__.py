"""One module per tool family: arguments in, one service call, result out."""
