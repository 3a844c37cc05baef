from predinf_service.cluster.fleet import _merge_lists


def test_the_workers_lists_are_joined_in_order_and_their_counts_added():
    bodies = {
        "first": {"links": [{"bits": 0.5}, {"bits": 0.1}], "total": 2, "unit": "bits"},
        "second": {"links": [{"bits": 0.3}], "total": 1, "unit": "bits"},
    }
    assert _merge_lists(bodies, limit="2") == {
        "links": [{"bits": 0.5}, {"bits": 0.3}],
        "total": 3,
        "unit": "bits",
    }
