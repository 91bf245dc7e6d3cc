// Block Public Access, which AWS turns on in every new bucket.
import { asFailure, permanent, type Failure } from '../../../failures/failure.ts';
import { anonymousLevelOf } from '../../../s3-documents/anonymous.ts';
import { allowsAnyone } from '../../../access/principals.ts';
import { toXml } from '../../../s3-documents/xml.ts';
import type { JsonObject } from '../../../schemas/values/json.ts';
import type { SettingAccess } from '../../contract/backend.ts';
import type { ApiClient } from '../../http/api-client.ts';
import { readSubresource, writeSubresource } from '../../s3/client.ts';
import { isLacking } from '../errors.ts';
import { comesToHold } from '../../../concurrency/comes-to-hold.ts';
import { SETTING_SHOWS_MS } from '../late.ts';
import { serverSaid } from '../../../failures/classify.ts';
import { unlessCode, unless } from '../../../failures/overlook.ts';

const ROOT = 'PublicAccessBlockConfiguration';

const hasNoBlock = (failure: Failure): boolean =>
  isLacking(failure) || failure.severity === 'permanent' || failure.reason === 'UnexpectedReply';

function findBlock(client: ApiClient, bucket: string): Promise<JsonObject | undefined> {
  // By the code alone: RustFS sends it with the status 500.
  return client.xml(readSubresource(bucket, 'publicAccessBlock'), ROOT).catch(unlessCode(`NoSuch${ROOT}`));
}

/** Undefined if the bucket has none, or we may not know. */
function readBlock(client: ApiClient, bucket: string): Promise<JsonObject | undefined> {
  return findBlock(client, bucket).catch(unless(hasNoBlock));
}

/** Changes only what the block says of policies. What it says of ACLs stays. */
async function blockPolicies(client: ApiClient, bucket: string, block: JsonObject, isOn: boolean): Promise<void> {
  const { BlockPublicAcls, IgnorePublicAcls } = block;
  const body = toXml(ROOT, { BlockPublicAcls, IgnorePublicAcls, BlockPublicPolicy: isOn, RestrictPublicBuckets: isOn });
  await client.send(writeSubresource(bucket, 'publicAccessBlock', body));
}

/**
 * On some servers any key that may write can publish an object by its ACL, unless the bucket blocks that. Objects may
 * be public on purpose, so only an empty bucket gets the block. Resolves to whether the bucket then ignores public ACLs.
 */
export async function blockPublicAcls(
  client: ApiClient,
  bucket: string,
  isEmpty: () => Promise<boolean>,
): Promise<boolean> {
  try {
    const block = await findBlock(client, bucket);
    if (block) return block.IgnorePublicAcls === 'true';
    if (!(await isEmpty())) return false;
    await blockPolicies(client, bucket, { BlockPublicAcls: true, IgnorePublicAcls: true }, false);
    return true;
  } catch (error) {
    if (!hasNoBlock(asFailure(error))) throw error;
    return false;
  }
}

const isDenial = (failure: Failure | undefined): failure is Failure => failure?.reason === 'AccessDenied';

function blocked({ details }: Failure, why: string): Failure {
  return permanent(
    'PublicAccessBlocked',
    `Block Public Access refuses a public policy: ${why}, or keep the bucket private`,
  ).with(details);
}

/** The bucket's own block is lifted for a policy that it refuses, and goes on again when that is taken off. */
export function withPublicAccess(client: ApiClient, policy: SettingAccess<JsonObject>): SettingAccess<JsonObject> {
  const attempt = (bucket: string, value: JsonObject | undefined): Promise<Failure | undefined> =>
    policy.write(bucket, value).then(() => undefined, asFailure);

  async function liftAndWrite(bucket: string, block: JsonObject, value: JsonObject | undefined): Promise<void> {
    await blockPolicies(client, bucket, block, false).catch((error: unknown) => {
      const failure = asFailure(error);
      throw isDenial(failure) ? blocked(failure, 'allow the key in credsSecret s3:PutBucketPublicAccessBlock') : error;
    });
    let failure: Failure | undefined;
    await comesToHold(async () => !isDenial((failure = await attempt(bucket, value))), SETTING_SHOWS_MS);
    if (failure?.severity === 'permanent') await blockPolicies(client, bucket, block, true);
    if (failure) throw explained(failure);
  }
  const explained = (failure: Failure): Failure =>
    serverSaid(failure, /BlockPublicPolicy/) ? blocked(failure, 'lift it on the account and on the bucket') : failure;

  return {
    ...policy,
    async write(bucket, value, seen) {
      const [wasPublic, isPublic] = [allowsAnyone(seen), allowsAnyone(value)];
      const failure = await attempt(bucket, value);
      // A block that someone put on a public bucket is not ours to lift.
      const block =
        (failure ? isDenial(failure) && isPublic && !wasPublic : wasPublic && !isPublic) &&
        (await readBlock(client, bucket));
      if (failure && block && block.BlockPublicPolicy === 'true') return liftAndWrite(bucket, block, value);
      if (failure) throw explained(failure);
      // The bucket is already closed, even if the block cannot be put back.
      if (block && block.BlockPublicPolicy !== 'true')
        await blockPolicies(client, bucket, block, true).catch(() => undefined);
    },
    async whyIdle(bucket, value) {
      if (!anonymousLevelOf(value, bucket) || (await readBlock(client, bucket))?.RestrictPublicBuckets !== 'true')
        return undefined;
      return permanent(
        'PublicAccessBlocked',
        'someone has turned on Block Public Access in the bucket, so that it is not public: turn it off there, or set anonymous: Private',
      );
    },
  };
}
