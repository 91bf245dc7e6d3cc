import { CLOSE_UNSIGNED } from '../../backends/contract/backend.ts';
import { SITE_RULES, type Replica } from '../../backends/contract/replication.ts';
import { ABILITIES, type Ability } from '../../access/abilities.ts';
import type { Bucket } from '../../schemas/kinds/bucket/bucket.ts';
import { idOf } from '../../schemas/resource.ts';
import { IN_TRANSIT, stemOfMark } from '../../engine/kinds/bucket/naming.ts';
import { anonymousReach } from '../../access/bucket-reach.ts';
import type { OpenBucket } from '../../access/buckets.ts';
import { isOurBucket } from './declared.ts';
import { hintAboutTeams, type Audit, type Check, type Finding } from './findings.ts';
import { harmToTiers } from '../../engine/kinds/bucket/tier-remote.ts';

type Found = Pick<Finding, 'check' | 'message' | 'destination'>;

export const asksToBePublic = (item: Bucket | undefined): boolean =>
  Boolean(item && ((item.spec.anonymous ?? 'Private') !== 'Private' || item.spec.policy || item.spec.website));

function wayToClose(item: Bucket | undefined, field: string, byHand: string): string {
  if (item && asksToBePublic(item)) return `remove ${field} from ${idOf(item)}, or accept this`;
  return item ? `${idOf(item)} does not ask for that, so ${byHand}` : `${byHand}, or declare it and accept this`;
}

function wayToCloseAll(bucket: OpenBucket, item: Bucket | undefined): string {
  if (bucket.isOpenedByServer) return `${CLOSE_UNSIGNED}, and check its policy, or accept this`;
  if (bucket.hasAcl) return 'make its ACL private, and check its policy, or accept this';
  const field = item?.spec.policy ? 'policy' : 'anonymous';
  return wayToClose(item, field, item ? 'set anonymous: Private' : 'remove its policy');
}

function exposure(bucket: OpenBucket, item: Bucket | undefined): Found[] {
  const reach = anonymousReach(bucket);
  const fix = wayToCloseAll(bucket, item);
  const about = (check: Check, abilities: Ability[]): Found[] => {
    const open = abilities.filter((ability) => reach[ability] !== 'none');
    const limits = open.some((ability) => reach[ability] === 'partly') ? `, in part (${reach.limits.join('; ')})` : '';
    return open.length > 0 ? [{ check, message: `anyone can ${open.join(' and ')} with no key${limits}: ${fix}` }] : [];
  };
  const site = `it is served to anyone as a website: ${wayToClose(item, 'website', 'turn the website off')}`;
  return [
    ...about('public-write', ABILITIES.slice(1)),
    ...about('public-read', ['read']),
    ...(bucket.isWebsite ? [{ check: 'website' as const, message: site }] : []),
  ];
}

function replication(replicas: Replica[], item: Bucket | undefined): Found[] {
  const destinations = replicas
    .filter(({ status }) => status === 'Enabled')
    .map(({ destination }) => `${destination.endpoint}/${destination.bucket}`);
  const fix = item?.spec.replication ? `remove the rule from ${idOf(item)}` : 'remove the rule on the server';
  return [...new Set(destinations)].map((destination) => ({
    check: 'replication',
    destination,
    message: `its objects are copied to ${destination}: check who can read them there and accept this, or ${fix}`,
  }));
}

function whoseItIs({ marks: [mark], names }: OpenBucket, goesOn: string[], audit: Audit): Found {
  const undeclared = (message: string): Found => ({ check: 'undeclared', message });
  if (!mark && names.length === 0)
    return undeclared(
      'it has no global name: give it one with garage bucket alias and declare that, or delete it on the server if its objects are not needed',
    );
  if (!mark)
    return undeclared(
      'no resource declares it: add it with adopt: true, as tenantry import shows it, or delete it on the server if its objects are not needed',
    );
  const clusterId = mark.slice(stemOfMark(mark).length);
  if (clusterId === IN_TRANSIT) return undeclared('tenantry migrate is copying it here: run that to its end');
  if (!audit.clusterIds.includes(clusterId))
    return undeclared(`a Bucket of the cluster ${clusterId} has it, or had: audit that cluster, or accept this`);
  const still = goesOn.length > 0 ? `, and ${goesOn.join(', and ')}` : '';
  return {
    check: audit.isOfCluster ? 'retained' : 'undeclared',
    message: `its Bucket resource is ${audit.isOfCluster ? 'gone' : 'not in the files'}, and it keeps its objects${still}: apply the Bucket again, or delete the bucket on the server if they are not needed${hintAboutTeams(audit)}`,
  };
}

export async function checkBucket(bucket: OpenBucket, audit: Audit): Promise<Finding[]> {
  const { name } = bucket;
  const { replication: rules, lifecycle } = audit.backend.settings;
  const item = audit.declared.bucket(bucket);
  const [open, copied] = [exposure(bucket, item), replication((await rules?.read(name)) ?? [], item)];
  const found = [...open, ...copied];
  if ((await rules?.extrasOf?.(name, undefined))?.includes(SITE_RULES)) {
    const message =
      "it is copied to the other sites of the server's site replication: audit those too, and accept this";
    found.push({ check: 'replication', destination: 'site replication', message });
  }
  const tiers = await audit.tiers.in(bucket.names);
  const harm = tiers.length > 0 && harmToTiers((await lifecycle?.read(name, bucket)) ?? [], tiers, 'remove the rule');
  if (harm) found.push({ check: 'tier-remote', message: harm.message });
  if (!item && !isOurBucket(name)) {
    // On Garage the rules cannot be read if no key has access to the bucket.
    const expires = bucket.marks.length > 0 && (await lifecycle?.read(name, bucket).catch(() => undefined));
    const goesOn = [
      ...(open.length > 0 ? ['stays public'] : []),
      ...(expires ? ['its lifecycle rules go on'] : []),
      ...(copied.length > 0 ? ['is still copied'] : []),
    ];
    found.push(whoseItIs(bucket, goesOn, audit));
  }
  return found.map((one) => ({ kind: 'Bucket', name, ...one }));
}
