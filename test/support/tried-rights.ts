import { randomUUID } from 'node:crypto';

const TAGS = '<Tagging><TagSet><Tag><Key>a</Key><Value>1</Value></Tag></TagSet></Tagging>';

/** What a client may do to the object `key`, which has the old version `id`. Nothing that exists is deleted. */
export async function triedRights(client, bucket, key, id) {
  const [path, other] = [`/${bucket}/${key}`, randomUUID()];
  const batch = (version) => `<Delete><Object><Key>${key}-none</Key>${version}</Object></Delete>`;
  const calls = {
    get: ['GET', path],
    getVersion: ['GET', `${path}?versionId=${id}`],
    list: ['GET', `/${bucket}?list-type=2&max-keys=1`],
    listVersions: ['GET', `/${bucket}?versions&max-keys=1`],
    put: ['PUT', `${path}-new`, 'text'],
    delete: ['DELETE', `${path}-none`],
    deleteMany: ['POST', `/${bucket}?delete`, batch('')],
    deleteVersion: ['DELETE', `${path}-none?versionId=${other}`],
    deleteManyVersions: ['POST', `/${bucket}?delete`, batch(`<VersionId>${other}</VersionId>`)],
    getTags: ['GET', `${path}?tagging`],
    getVersionTags: ['GET', `${path}?tagging&versionId=${id}`],
    putVersionTags: ['PUT', `${path}?tagging&versionId=${id}`, TAGS],
  };
  const allowed = [];
  for (const [right, call] of Object.entries(calls)) {
    const { status, text } = await client.send(...call);
    // RustFS answers a disabled key with 400.
    if (status !== 403 && !/AccessDenied|disabled/i.test(text)) allowed.push(right);
  }
  return allowed;
}
