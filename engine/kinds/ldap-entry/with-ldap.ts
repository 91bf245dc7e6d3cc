import type { Backend } from '../../../backends/contract/backend.ts';
import { isDistinguishedName } from '../../../backends/ldap.ts';
import type { LdapEntry } from '../../../backends/contract/sign-in.ts';
import type { ItemOf } from '../../../schemas/kinds/items.ts';
import type { LdapStatus } from '../../../schemas/kinds/ldap.ts';
import { digestOf } from '../../../schemas/values/digest.ts';
import { normalName } from '../../../schemas/values/distinguished-name.ts';
import { asList } from '../../../schemas/values/json.ts';
import { distinctSorted } from '../../../schemas/values/lists.ts';
import type { Accounting } from '../../keys/accounting/holdings.ts';
import type { Ownership, Reconciler, Removal } from '../../loop/reconciler.ts';
import type { Survey } from '../../store/survey.ts';
import {
  holdersAmong,
  ldapOf,
  observeEntry,
  planEntry,
  policiesOf,
  stripping,
  type DesiredEntry,
  type ObservedEntry,
} from './ldap-entry.ts';

type Kind = 'User' | 'Group';
type Resource = ItemOf<Kind>;
type Type = LdapEntry['type'];
/** What a reconcile works with: an entry of the directory, or whatever the kind itself has. */
type Desired = { entry: DesiredEntry } | { own: unknown };

/** The entries that it names, or has given policies to. */
const entriesOf = ({ spec, status }: Resource): string[] =>
  distinctSorted([...asList(spec.ldap), ...(status?.ldapEntries ?? [])]);
const isInLdap = (item: Resource): boolean => entriesOf(item).length > 0;
/** A resource whose change to `ldap` has not been made still has its user or group on the server, and must end that. */
const holdsInLdap = (item: Resource): boolean =>
  item.status?.owned ? item.status.ldapEntries !== undefined : isInLdap(item);

/** A name for the entry of a Tenant: the first value of the entry's name, with a digest where that is not enough. */
function nameFor(dn: string, all: string[]): string {
  const firstOf = (one: string): string => (/=([^,]*)/.exec(one)?.[1] ?? '').replace(/[^\w-]+/g, '-').slice(0, 100);
  const isShared = all.filter((other) => firstOf(other) === firstOf(dn)).length > 1;
  return isShared ? `${firstOf(dn)}-${digestOf(dn).slice(0, 8)}` : firstOf(dn);
}

/** A root key that may not ask whether the server has LDAP still sees the directory's names in its lists. */
async function hasDirectory(type: Type, backend: Backend): Promise<boolean> {
  if (await backend.usesLdap?.()) return true;
  const names = type === 'user' ? (await backend.identities?.listUsers())?.keys() : await backend.groups?.list();
  return [...(names ?? [])].some(isDistinguishedName);
}

async function surveyEntries(kind: Kind, type: Type, survey: Survey): Promise<object[]> {
  const { backend } = survey;
  if (!backend.ldap || !(await hasDirectory(type, backend))) return [];
  const listed = (await backend.ldap.list(true)).filter((mapping) => mapping.type === type);
  const names = [...new Map(listed.map(({ dn }) => [normalName(dn), dn])).values()].sort();
  const entries: object[] = [];
  for (const dn of names) {
    const entry = { name: nameFor(dn, names), ldap: dn, policies: await policiesOf({ type, dn }, backend, false) };
    entries.push(...survey.entry(kind, entry));
  }
  return entries;
}

function ownershipWith(own: Ownership<Resource, LdapStatus, unknown>): Ownership<Resource, LdapStatus, Desired> {
  const wantedName = own.wantedName?.bind(own);
  return {
    ...own,
    claim: (desired, status) =>
      'own' in desired
        ? own.claim(desired.own, status)
        : { name: normalName(desired.entry.dn ?? status.ldapEntries?.[0] ?? '') },
    namesOf: (item) => (isInLdap(item) ? distinctSorted(entriesOf(item).map(normalName)) : own.namesOf(item)),
    wantedName:
      wantedName && (async (item, inputs) => (item.spec.ldap ? normalName(item.spec.ldap) : wantedName(item, inputs))),
    inherit: (theirs, ours) =>
      theirs.ldapEntries
        ? { ...ours, owned: true, ldapEntries: [...theirs.ldapEntries, ...(ours.ldapEntries ?? [])] }
        : (own.inherit?.(theirs, ours) ?? ours),
  };
}

/** The server keeps nothing of an entry but its policies, so Retain and Delete both take those away. */
function removalWith(type: Type, own: Removal<Resource, LdapStatus>): Removal<Resource, LdapStatus> {
  const under = (policy: string, item: Resource): string | undefined =>
    (item.spec.deletionPolicy ?? 'Retain') === policy ? `the access of ${entriesOf(item).join(' and ')}` : undefined;
  return {
    ...own,
    toRemove: (item) => (holdsInLdap(item) ? under('Delete', item) : own.toRemove(item)),
    toClose: (item) => (holdsInLdap(item) ? under('Retain', item) : own.toClose?.(item)),
    leavesOpen(item, isClosed) {
      if (!holdsInLdap(item)) return own.leavesOpen?.(item, isClosed);
      return isClosed ? undefined : `${entriesOf(item).join(' and ')} keeps its policies`;
    },
    async plan(item, context, isLast) {
      if (!holdsInLdap(item)) return own.plan(item, context, isLast);
      return { actions: (await holdersAmong(type, item.status?.ldapEntries ?? [], context)).map(stripping) };
    },
  };
}

function accountingWith(type: Type, own: Accounting<Resource>): Accounting<Resource> {
  const heldBy = ({ status }: Resource): string[] => status?.ldapEntries ?? [];
  return {
    ...own,
    accessOf: (item) => (holdsInLdap(item) ? heldBy(item).map((ldap) => ({ ldap })) : (own.accessOf?.(item) ?? [])),
    looksAfter: (item, holding) =>
      holding.ldap ? heldBy(item).map(normalName).includes(normalName(holding.ldap)) : own.looksAfter(item, holding),
    async findLeftover(entry, backend, ...rest) {
      if (!entry.ldap) return own.findLeftover(entry, backend, ...rest);
      const holder = { type, dn: entry.ldap };
      const closing = { what: `the policies of ${holder.dn}`, run: () => ldapOf(backend).setPolicies(holder, []) };
      return { keys: [], closings: (await policiesOf(holder, backend, true)).length > 0 ? [closing] : [] };
    },
  };
}

/** The kind's own reconciler, which leaves a resource with `ldap` to `ldap-entry.ts`. */
export function withLdap(kind: Kind, own: Reconciler<Resource, LdapStatus>): Reconciler<Resource, LdapStatus, Desired> {
  const type = kind === 'User' ? 'user' : 'group';
  return {
    ...own,
    async resolve(item, context) {
      if (!isInLdap(item)) return { own: await own.resolve(item, context) };
      ldapOf(context.backend);
      const { ldap: dn, policies = [], adopt, deletionPolicy } = item.spec;
      const entry = { type, dn, policies: dn ? distinctSorted(policies) : [] } as const;
      return {
        entry: { ...entry, adopt: Boolean(adopt || context.mode.adopts), orphans: deletionPolicy === 'Orphan' },
      };
    },
    async resolveClosing(item, context) {
      const closing = isInLdap(item) ? undefined : await own.resolveClosing?.(item, context);
      return closing ? { own: closing } : undefined;
    },
    observe: (desired, status, context) =>
      'own' in desired ? own.observe(desired.own, status, context) : observeEntry(desired.entry, status, context),
    plan: (desired, observed, status) =>
      'own' in desired
        ? own.plan(desired.own, observed, status)
        : planEntry(desired.entry, observed as ObservedEntry, status),
    survey: async (survey) => [...(await own.survey(survey)), ...(await surveyEntries(kind, type, survey))],
    ownership: ownershipWith(own.ownership),
    removal: removalWith(type, own.removal),
    accounting: own.accounting && accountingWith(type, own.accounting),
  };
}
