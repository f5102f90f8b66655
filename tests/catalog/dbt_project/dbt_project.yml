name: flour
profile: flour
flags:
  send_anonymous_usage_stats: false
