// The ways into a bucket besides its policy: its ACL, and the server's own rights for unsigned requests.
import { permanent, type Failure } from '../../../failures/failure.ts';
import { ABILITIES, type Reach } from '../../../access/abilities.ts';
import { anonymousReach } from '../../../access/bucket-reach.ts';
import { elements } from '../../../s3-documents/xml.ts';
import type { JsonObject } from '../../../schemas/values/json.ts';
import { CLOSE_UNSIGNED, type BucketApi, type SettingAccess } from '../../contract/backend.ts';

export type Openings = Required<Pick<BucketApi, 'aclOf' | 'unsignedRightsOf'>>;

function reachOfAnyone(bucket: string, Statement: JsonObject[]): Reach {
  return anonymousReach({ name: bucket, policy: { Statement } });
}

/** `more`: statements that hold beside the policy. */
function whyWiderThrough(
  more: JsonObject[],
  bucket: string,
  policy: JsonObject | undefined,
  fix: string,
): Failure | undefined {
  const own = elements(policy, 'Statement');
  const [byPolicy, inAll] = [reachOfAnyone(bucket, own), reachOfAnyone(bucket, [...own, ...more])];
  const gained = ABILITIES.filter((ability) => byPolicy[ability] !== inAll[ability]);
  if (gained.length === 0) return undefined;
  const message = `anyone can ${gained.join(' and ')} in the bucket with no key, which its policy does not allow: ${fix}`;
  return permanent('PublicOtherwise', message);
}

export function otherOpenings(buckets: Openings): Pick<SettingAccess<JsonObject>, 'extrasOf' | 'whyWider'> {
  return {
    async extrasOf(bucket, policy) {
      const extras: string[] = [];
      if ((await buckets.aclOf(bucket)).length > 0) extras.push('its ACL, which lets others in');
      if ((await buckets.unsignedRightsOf(bucket, policy)).length > 0)
        extras.push("the rights of the server's user anonymous, which open it to anyone");
      return extras;
    },
    whyWider: async (bucket, policy) =>
      whyWiderThrough(await buckets.aclOf(bucket), bucket, policy, 'make its ACL private') ??
      whyWiderThrough(await buckets.unsignedRightsOf(bucket, policy), bucket, policy, CLOSE_UNSIGNED),
  };
}
