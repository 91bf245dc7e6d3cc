import { isDeepStrictEqual as equal } from 'node:util';
import type { Backend } from '../../backends/contract/backend.ts';
import { canonicalPolicy, portablePolicy } from '../../s3-documents/policy.ts';
import type { JsonObject } from '../../schemas/values/json.ts';
import type { Draft } from '../identities.ts';
import { translated } from './same-rights.ts';

type WithPolicies = { name: string; policies?: string[] };

/** A name that is built into either server may mean more at the destination. Then the source's document moves, under a name of its own. */
export async function carryBuiltIns({ lists }: Draft, source: Backend, destination: Backend): Promise<void> {
  const holders = [...(lists.users ?? []), ...(lists.groups ?? [])] as WithPolicies[];
  const isBuiltIn = (name: string): boolean =>
    [source, destination].some(({ capabilities }) => capabilities.builtInPolicies.has(name));
  for (const name of new Set(holders.flatMap(({ policies = [] }) => policies).filter(isBuiltIn))) {
    const documents = await Promise.all(
      [source, destination].map(async ({ identities }) => identities?.readPolicy(name)),
    );
    const [found, theirs] = documents as [JsonObject | undefined, JsonObject | undefined];
    const ours = found && translated(found, { source: source.capabilities, destination: destination.capabilities });
    if (!found || !ours) continue;
    // Each server has admin actions of its own, so consoleAdmin is taken as the destination has it.
    if (theirs && (name === 'consoleAdmin' || equal(canonicalPolicy(ours), canonicalPolicy(theirs)))) continue;
    // An earlier migration may have left the source a policy of that name.
    let renamed = `${name}-as-before`;
    for (let number = 2; lists.policies?.some((policy) => policy.name === renamed); number++)
      renamed = `${name}-as-before-${number}`;
    const entry = { name: renamed, adopt: true, document: { inline: portablePolicy(found) } };
    lists.policies = [...(lists.policies ?? []).filter((policy) => policy.name !== name), entry];
    for (const holder of holders)
      holder.policies = holder.policies?.map((policy) => (policy === name ? renamed : policy));
  }
}
