from subtone_schemas.tasks import TaskSettings
from subtone_training.release.provenance.fingerprint import are_same_settings, settings_digest


def test_the_digest_is_the_one_that_stored_histories_hold():
    settings = TaskSettings(kind="text", recipe="linear", teacher="none", folds=2, fields=["body"])
    assert settings_digest(settings, flags=["folds"]) == "settings,aecbccc2,a641faa0,88765aa9,751fdc8d?"


def test_a_flag_may_be_left_out_later_and_a_setting_may_not():
    recorded = settings_digest(TaskSettings(recipe="linear", folds=2), flags=["folds"])
    assert are_same_settings(recorded, settings_digest(TaskSettings(recipe="linear")))
    assert not are_same_settings(recorded, settings_digest(TaskSettings(folds=2)))
    assert not are_same_settings(recorded, settings_digest(TaskSettings(recipe="linear", folds=3)))


def test_an_unused_setting_matches_a_stored_digest_with_it_and_one_without():
    settings = TaskSettings(recipe="linear", teacher="none")
    current = settings_digest(settings, unused=["teacher"])
    assert are_same_settings(settings_digest(settings), current)
    assert are_same_settings(settings_digest(TaskSettings(recipe="linear")), current)
