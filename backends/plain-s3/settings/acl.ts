import { allowOnBucket } from '../../../s3-documents/anonymous.ts';
import { element, elements, textOf } from '../../../s3-documents/xml.ts';
import type { JsonObject } from '../../../schemas/values/json.ts';
import type { ApiClient } from '../../http/api-client.ts';
import { readSubresource } from '../../s3/client.ts';

const WRITE = ['PutObject', 'DeleteObject'];
/** Whoever may write the ACL can give themselves the rest. Each object's own ACL says who may read it. */
const GIVES: Record<string, { bucket: string[]; objects: string[] }> = {
  READ: { bucket: ['ListBucket'], objects: [] },
  WRITE: { bucket: [], objects: WRITE },
  WRITE_ACP: { bucket: ['ListBucket'], objects: WRITE },
  FULL_CONTROL: { bucket: ['ListBucket'], objects: WRITE },
};

/** What the ACL gives to others than the owner, as statements of a bucket policy. Anyone can open an account. */
export async function readAcl(client: ApiClient, bucket: string): Promise<JsonObject[]> {
  const acl = await client.xml(readSubresource(bucket, 'acl'), 'AccessControlPolicy');
  const owner = textOf(element(acl, 'Owner'), 'ID');
  return elements(element(acl, 'AccessControlList'), 'Grant').flatMap((grant) => {
    const [grantee, actions] = [element(grant, 'Grantee'), GIVES[textOf(grant, 'Permission')]];
    const name = textOf(grantee, 'ID') || textOf(grantee, 'URI') || textOf(grantee, 'EmailAddress');
    if (!actions || !name || name === owner) return [];
    const Principal = { AWS: [/\/(All|Authenticated)Users$/.test(name) ? '*' : name] };
    return allowOnBucket(bucket, actions, { Principal }).filter(({ Action }) => (Action as string[]).length > 0);
  });
}
