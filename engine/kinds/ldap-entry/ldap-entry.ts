// A User or Group with `ldap` gives its policies to an entry of the server's directory.
import { isDeepStrictEqual as equal } from 'node:util';
import type { Backend } from '../../../backends/contract/backend.ts';
import { unsupported } from '../../../backends/contract/capabilities.ts';
import type { LdapApi, LdapEntry } from '../../../backends/contract/sign-in.ts';
import { transient } from '../../../failures/failure.ts';
import type { LdapStatus } from '../../../schemas/kinds/ldap.ts';
import { isSameEntry, normalName } from '../../../schemas/values/distinguished-name.ts';
import { distinctSorted, unlessEmpty } from '../../../schemas/values/lists.ts';
import type { Action, Plan } from '../../loop/action.ts';
import type { Context } from '../../loop/context.ts';
import { alreadyExists } from '../../loop/refusals.ts';
import {
  POLICIES,
  policyObstacle,
  sweepingAmong,
  unavailablePolicies,
  widening,
  type Sweeping,
  type Unavailable,
} from '../user/policies.ts';

export interface DesiredEntry {
  type: LdapEntry['type'];
  /** Missing once `ldap` has left the spec. */
  dn: string | undefined;
  policies: string[];
  adopt: boolean;
  /** An entry that the spec named before keeps its policies. */
  orphans: boolean;
}

export interface Holder extends LdapEntry {
  policies: string[];
}

export interface ObservedEntry {
  policies: string[];
  /** The entries that the spec named before, and that still have policies. */
  former: Holder[];
  unavailable: Unavailable;
  sweeping?: Sweeping;
}

export function ldapOf({ ldap, capabilities }: Backend): LdapApi {
  if (!ldap) throw unsupported(capabilities, 'entries of an LDAP directory', ['spec', 'ldap']);
  return ldap;
}

export async function policiesOf(entry: LdapEntry, backend: Backend, fresh: boolean): Promise<string[]> {
  const spellings = (await ldapOf(backend).list(fresh)).filter((mapping) => isSameEntry(mapping, entry));
  return distinctSorted(spellings.flatMap(({ policies }) => policies));
}

/** Those of the entries that have policies, and that no other resource wants. */
export async function holdersAmong(type: LdapEntry['type'], names: string[], context: Context): Promise<Holder[]> {
  const holders: Holder[] = [];
  for (const dn of names) {
    if (await context.neighbours.hasSuccessor(normalName(dn))) continue;
    const policies = await policiesOf({ type, dn }, context.backend, true);
    if (policies.length > 0) holders.push({ type, dn, policies });
  }
  return holders;
}

export async function observeEntry(
  desired: DesiredEntry,
  status: LdapStatus,
  context: Context,
): Promise<ObservedEntry> {
  const { type, dn, policies: wanted, orphans } = desired;
  const read = async (fresh: boolean): Promise<string[]> =>
    dn ? policiesOf({ type, dn }, context.backend, fresh) : [];
  // A shared listing can only confirm that all is well.
  const recent = await read(false);
  const policies = equal(recent, wanted) ? recent : await read(true);
  const earlier = (status.ldapEntries ?? []).filter((one) => normalName(one) !== normalName(dn ?? ''));
  const gained = wanted.filter((name) => !policies.includes(name));
  return {
    policies,
    former: await holdersAmong(type, orphans ? [] : earlier, context),
    unavailable: await unavailablePolicies(wanted, policies, context),
    sweeping: await sweepingAmong(gained, context),
  };
}

export function stripping(holder: Holder): Action<LdapStatus> {
  const { dn, policies } = holder;
  return {
    verb: 'update',
    id: `${POLICIES}/${dn}`,
    label: `policies of ${dn}`,
    before: policies,
    after: [],
    risk: `${dn} loses its rights, also in the sessions and keys that it has`,
    event: { type: 'Normal', reason: 'AccessEnded', message: `took away the policies of ${dn}` },
    protects: true,
    run: ({ backend }) => ldapOf(backend).setPolicies(holder, []),
  };
}

export function planEntry(desired: DesiredEntry, observed: ObservedEntry, status: LdapStatus): Plan<LdapStatus> {
  const { type, dn, adopt } = desired;
  const { policies: before, former, unavailable, sweeping } = observed;
  const closing = former.map(stripping);
  const owed = former.map((holder) => holder.dn);
  const whileNotOurs = { owned: owed.length > 0 || undefined, ldapEntries: unlessEmpty(owed) };
  if (dn === undefined)
    return { actions: closing, facts: whileNotOurs, obstacle: transient('Progressing', 'it is no longer in LDAP') };
  const isKnown = status.ldapEntries?.some((one) => normalName(one) === normalName(dn));
  if (!isKnown && !adopt && before.length > 0 && !equal(before, desired.policies))
    return { actions: closing, facts: whileNotOurs, obstacle: alreadyExists(`${type} ${dn}`, 'with other policies') };

  // While one policy is missing, the others are still taken away, but none is added.
  const after = desired.policies.filter((name) => unavailable.length === 0 || before.includes(name));
  const ours = { owned: true, ldapEntries: [dn, ...owed] };
  const obstacle = policyObstacle(unavailable);
  if (equal(before, after)) return { actions: closing, facts: ours, obstacle };
  const attaching: Action<LdapStatus> = {
    verb: 'update',
    id: POLICIES,
    before,
    after,
    risk: widening(before, after, sweeping),
    protects: before.some((name) => !after.includes(name)),
    compound: before.length > 0,
    intent: ours,
    run: ({ backend }) => ldapOf(backend).setPolicies({ type, dn }, after),
  };
  return { actions: [...closing, attaching], obstacle };
}
