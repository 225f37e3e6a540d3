from subtone_schemas.events import Post
from subtone_training.data.marked_posts import MarkedPost, measure, splits
from tests.support.texts import marked_post


def test_precision_counts_pairs_and_recall_counts_premises():
    claim = (0, 10)
    marked = [(claim, (10, 40)), (claim, (40, 50)), ((60, 70), (70, 80))]
    found = [(claim, (10, 20)), (claim, (20, 30)), (claim, (70, 80)), (claim, (50, 60))]
    figures = measure([MarkedPost(Post(body="x" * 100), marked)], [found])
    assert (figures["precision"], figures["recall"], figures["f1"]) == (0.5, 0.3333, 0.4)


def test_no_thread_is_on_both_sides_of_a_split():
    examples = []
    for row in map(marked_post, range(40)):
        post = Post(id=row["id"], thread=row["thread"], body=row["body"])
        examples.append(MarkedPost.of(post, row["units"]))
    for training, held_out in splits(examples, 0):
        training_threads = {example.thread for example in training}
        assert held_out
        assert training_threads.isdisjoint(example.thread for example in held_out)
