"""What rides on a result: context, rules and warnings."""
