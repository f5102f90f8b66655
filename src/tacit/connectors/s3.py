"""S3, or a store that speaks its protocol."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import boto3
from boto3.s3.transfer import TransferConfig
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError, NoCredentialsError, ParamValidationError

from tacit.config.toolkits import S3Instance
from tacit.connectors.objects import Bucket, ObjectInfo, ObjectPage
from tacit.errors import BackendError, InvalidArguments, NotFound, TacitError, Unavailable
from tacit.text.output import without_empty

if TYPE_CHECKING:
    from mypy_boto3_s3 import S3Client

_MAX_EMPTY_PAGES = 100
_BAD_CREDENTIALS = ("InvalidAccessKeyId", "SignatureDoesNotMatch", "ExpiredToken", "InvalidToken")


class S3Store:
    def __init__(self, config: S3Instance) -> None:
        self._config = config
        self._regions: dict[str, str] = {}
        self._signers: dict[str | None, S3Client] = {}

    def buckets(self) -> list[Bucket]:
        with _translated():
            pages = self._client.get_paginator("list_buckets").paginate()
            return [
                Bucket(each["Name"], each.get("CreationDate")) for page in pages for each in page.get("Buckets", [])
            ]

    def page(self, bucket: str, *, prefix: str, delimiter: str, max_keys: int, after: str) -> ObjectPage:
        given = without_empty(Prefix=prefix, Delimiter=delimiter, StartAfter=after)
        # A page may be empty and yet not the last, as where many keys have been deleted.
        for _ in range(_MAX_EMPTY_PAGES):
            with _translated(bucket):
                reply = self._client.list_objects_v2(Bucket=bucket, MaxKeys=max_keys, **given)
            objects = [
                ObjectInfo(
                    each["Key"], each["Size"], each.get("LastModified"), each.get("ETag"), each.get("StorageClass")
                )
                for each in reply.get("Contents", [])
            ]
            folders = [each["Prefix"] for each in reply.get("CommonPrefixes", [])]
            if objects or set(folders) - {after} or not reply.get("NextContinuationToken"):
                return ObjectPage(objects, folders, reply["IsTruncated"])
            given["ContinuationToken"] = reply["NextContinuationToken"]
        raise BackendError(f"S3 gave {_MAX_EMPTY_PAGES} empty pages in a row.", hint="Give a longer prefix.")

    def head(self, bucket: str, key: str) -> ObjectInfo:
        with _translated(bucket, key):
            reply = self._client.head_object(Bucket=bucket, Key=key)
        return _info(key, reply["ContentLength"], reply)

    def read(self, bucket: str, key: str, *, offset: int, max_bytes: int) -> tuple[ObjectInfo, bytes]:
        with _translated(bucket, key):
            try:
                reply = self._client.get_object(
                    Bucket=bucket, Key=key, Range=f"bytes={offset}-{offset + max_bytes - 1}"
                )
            except ClientError as error:
                # An empty object has no range at all.
                if error.response["Error"]["Code"] == "InvalidRange":
                    return self.head(bucket, key), b""
                raise
            with reply["Body"] as body:
                content = body.read(max_bytes)
        size = int(reply["ContentRange"].rpartition("/")[2]) if reply.get("ContentRange") else reply["ContentLength"]
        return _info(key, size, reply), content

    def put(self, bucket: str, key: str, content: bytes, content_type: str, metadata: Mapping[str, str]) -> ObjectInfo:
        with _translated(bucket):
            reply = self._client.put_object(
                Bucket=bucket, Key=key, Body=content, ContentType=content_type, Metadata=metadata
            )
        return _info(key, len(content), reply)

    def upload(self, bucket: str, key: str, file: Path) -> None:
        """In parts, so that a file of any size takes little memory. A failed upload leaves nothing."""
        with _translated(bucket), file.open("rb") as content:
            self._client.upload_fileobj(content, bucket, key, Config=TransferConfig(use_threads=False))

    def copy(self, source: tuple[str, str], bucket: str, key: str, metadata: Mapping[str, str]) -> ObjectInfo:
        original = self.head(*source)
        # Replacing the metadata also resets the content type, unless that is sent again.
        changes = without_empty(MetadataDirective="REPLACE", Metadata=metadata, ContentType=original.content_type)
        with _translated(bucket):
            reply = self._client.copy_object(
                Bucket=bucket,
                Key=key,
                CopySource={"Bucket": source[0], "Key": source[1]},
                **changes if metadata else {},
            )
        return _info(key, original.size, {**reply, **reply["CopyObjectResult"]})

    def delete(self, bucket: str, key: str) -> None:
        with _translated(bucket, key):
            self._client.delete_object(Bucket=bucket, Key=key)

    def presign(self, bucket: str, key: str, method: str, seconds: int) -> str:
        with _translated(bucket, key):
            return self._signer(bucket).generate_presigned_url(
                "put_object" if method == "PUT" else "get_object", {"Bucket": bucket, "Key": key}, seconds
            )

    def close(self) -> None:
        if "_client" in vars(self):
            self._client.close()

    @cached_property
    def _client(self) -> "S3Client":
        return self._connect(self._config.endpoint, self._config.region)

    def _signer(self, bucket: str) -> "S3Client":
        region = self._region_of(bucket) or self._config.region
        if region not in self._signers:
            self._signers[region] = self._connect(self._config.public_endpoint or self._config.endpoint, region)
        return self._signers[region]

    def _region_of(self, bucket: str) -> str | None:
        """boto3 redirects its own requests to a bucket's region, but a URL must be signed for it beforehand."""
        if bucket not in self._regions:
            try:
                headers = self._client.head_bucket(Bucket=bucket)["ResponseMetadata"]["HTTPHeaders"]
            except ClientError as error:
                # S3 names the region even to a caller who may not list the bucket.
                headers = error.response["ResponseMetadata"]["HTTPHeaders"]
            except BotoCoreError:
                return None
            if region := headers.get("x-amz-bucket-region"):
                self._regions[bucket] = region
        return self._regions.get(bucket)

    def _connect(self, endpoint: str | None, region: str | None) -> "S3Client":
        config = self._config
        if endpoint and "://" not in endpoint:
            endpoint = f"{'http' if config.disable_ssl else 'https'}://{endpoint}"
        session = boto3.Session(
            aws_access_key_id=config.access_key_id or None,
            aws_secret_access_key=config.secret_access_key.get_secret_value() if config.secret_access_key else None,
            aws_session_token=config.session_token.get_secret_value() if config.session_token else None,
            # boto3 reads only AWS_DEFAULT_REGION, unlike AWS's other tools.
            region_name=region or os.environ.get("AWS_REGION") or None,
            profile_name=config.profile or None,
        )
        seconds = config.timeout.total_seconds()
        options = Config(
            signature_version="s3v4",
            s3={"addressing_style": "path" if config.use_path_style else "auto"},
            connect_timeout=min(seconds, 5),
            read_timeout=seconds,
            retries={"mode": "standard", "total_max_attempts": 2},
            max_pool_connections=32,
            # Many compatible stores reject the checksums that boto3 otherwise adds.
            request_checksum_calculation="when_required",
            response_checksum_validation="when_required",
        )
        return session.client(
            "s3",
            session.region_name or "us-east-1",
            endpoint_url=endpoint or None,
            use_ssl=not config.disable_ssl,
            config=options,
        )


def _info(key: str, size: int, reply: Mapping[str, Any]) -> ObjectInfo:
    return ObjectInfo(
        key,
        size,
        last_modified=reply.get("LastModified"),
        etag=reply.get("ETag"),
        content_type=reply.get("ContentType"),
        metadata={name.lower(): value for name, value in reply.get("Metadata", {}).items()},
        version_id=reply.get("VersionId"),
    )


@contextmanager
def _translated(bucket: str = "", key: str = "") -> Iterator[None]:
    try:
        yield
    except ClientError as error:
        raise _refusal(error, bucket, key) from None
    except ParamValidationError as error:
        raise InvalidArguments(" ".join(str(error).split(": Bucket name must")[0].split())) from None
    except NoCredentialsError:
        raise Unavailable("No S3 credentials were found.", hint="Set access_key_id and secret_access_key.") from None
    except (BotoCoreError, ValueError) as error:
        raise Unavailable(f"S3 can't be used: {error}", hint="Check endpoint, region and use_path_style.") from None


def _refusal(error: ClientError, bucket: str, key: str) -> TacitError:
    problem = error.response.get("Error", {})
    code = problem.get("Code", "")
    if code in ("NoSuchBucket", "InvalidBucketName"):
        return NotFound(f"Bucket {bucket!r} does not exist.")
    if code in ("NoSuchKey", "404"):
        return NotFound(f"Bucket {bucket!r} has no object {key!r}.")
    if code in _BAD_CREDENTIALS:
        return Unavailable(
            f"S3 did not accept this connection's credentials ({code}).",
            hint="Check access_key_id, secret_access_key and session_token.",
        )
    return BackendError(f"S3 refused the request: {problem.get('Message') or 'no reason given'} ({code}).")
