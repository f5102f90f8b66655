def test_a_term_in_the_singular_is_the_term_that_was_taught_in_the_plural(gym):
    first = gym.capture("'Active IDs' means members with a visit in the last 30 days.")
    second = gym.capture("Correction: 'Active ID' means members with a visit in the last 60 days.")
    assert second["superseded_ids"] == [first["id"]]
