import type { Encryption } from '../../schemas/kinds/bucket/bucket.ts';
import { SharedRead } from '../../concurrency/shared-read.ts';
import { textOf } from '../../s3-documents/xml.ts';
import { asFailure, permanent } from '../../failures/failure.ts';
import type { ApiClient } from '../http/api-client.ts';
import type { SettingAccess } from '../contract/backend.ts';
import type { AdminApi } from '../admin-api/client.ts';
import { unlessReason } from '../../failures/overlook.ts';

/** RustFS is told the name of its default key, and does not create it. It refuses to create one that exists. */
async function ensureDefaultKey(admin: AdminApi): Promise<void> {
  const status = await admin
    .get<{ default_key_id?: string | null }>('read KMS status', ['kms', 'status'])
    // Without a KMS it may still have a master key, which the trial upload finds out.
    .catch(unlessReason('NoKms'));
  if (!status) return;
  const name = status.default_key_id;
  if (!name)
    throw permanent(
      'NoKms',
      "the server's KMS has no default key: set RUSTFS_KMS_DEFAULT_KEY_ID on it, or use SSE-KMS",
    );
  try {
    await admin.send('read KMS key', 'GET', ['kms', 'keys', name]);
  } catch (error) {
    if (asFailure(error).details.httpStatus !== 404) throw error;
    const body = JSON.stringify({ key_usage: 'EncryptDecrypt', tags: { name } });
    await admin.send('create KMS key', 'POST', ['kms', 'keys'], { body });
  }
}

/** Starts an encrypted upload and abandons it, which uses the key and stores no object. */
async function tryEncrypting(client: ApiClient, bucket: string, { kmsKeyId }: Encryption): Promise<void> {
  const path = [bucket, 'tnt.trial'];
  const key = kmsKeyId ? { 'x-amz-server-side-encryption-aws-kms-key-id': kmsKeyId } : undefined;
  const headers = { 'x-amz-server-side-encryption': kmsKeyId ? 'aws:kms' : 'AES256', ...key };
  const upload = await client.xml(
    { operation: 'try the encryption key', method: 'POST', path, query: { uploads: '' }, headers },
    'InitiateMultipartUploadResult',
  );
  await client.send({
    operation: 'abandon the trial upload',
    method: 'DELETE',
    path,
    query: { uploadId: textOf(upload ?? {}, 'UploadId') },
  });
}

/** RustFS accepts default encryption that it cannot do, and then fails every upload. So it is tried first. */
export function provenEncryption(admin: AdminApi, plain: SettingAccess<Encryption>): SettingAccess<Encryption> {
  const defaultKey = new SharedRead(() => ensureDefaultKey(admin), 0);
  return {
    read: (bucket) => plain.read(bucket),
    async write(bucket, encryption) {
      if (encryption?.type === 'SSE-S3') await defaultKey.fresh();
      if (encryption) await tryEncrypting(admin.client, bucket, encryption);
      await plain.write(bucket, encryption);
    },
  };
}
