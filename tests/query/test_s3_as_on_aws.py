"""What AWS does and MinIO does not: buckets in other regions, and pages that are empty without being the last."""

import pytest

from tests.support.loopback import loopback

pytestmark = pytest.mark.one_store

PAGES = {"": ([], "1"), "1": (["a.csv"], "2"), "2": ([], "3"), "3": (["b.csv"], "")}


def answer(request):
    if request.method == "HEAD":
        return 403, b"", {"x-amz-bucket-region": "ap-south-1"} if request.path == "/far" else {}
    keys, following = PAGES[request.query.get("continuation-token", ["2" if "start-after" in request.query else ""])[0]]
    contents = "".join(f"<Contents><Key>{key}</Key><Size>1</Size></Contents>" for key in keys)
    more = f"<NextContinuationToken>{following}</NextContinuationToken>" if following else ""
    truncated = f"<IsTruncated>{str(bool(following)).lower()}</IsTruncated>"
    return 200, f"<ListBucketResult>{truncated}{more}{contents}</ListBucketResult>".encode()


@pytest.fixture(scope="module")
def server(serve_for_module):
    with loopback(answer) as store, pytest.MonkeyPatch.context() as patch:
        patch.setenv("AWS_REGION", "eu-north-1")
        lake = {"endpoint": store.url, "use_path_style": True, "access_key_id": "key", "secret_access_key": "secret"}
        yield serve_for_module({"toolkits": {"s3": {"enabled": True, "instances": {"lake": lake}}}})


@pytest.mark.parametrize(("bucket", "region"), [("far", "ap-south-1"), ("near", "eu-north-1")])
def test_a_url_is_signed_for_the_buckets_region_or_else_the_environments(server, bucket, region):
    assert f"%2F{region}%2Fs3%2F" in server.ok("s3_presign_url", bucket=bucket, key="a.csv")["url"]


def test_a_listing_goes_on_past_empty_pages(server):
    assert [each["key"] for each in server.ok("s3_list_objects", bucket="near")["objects"]] == ["a.csv", "b.csv"]
