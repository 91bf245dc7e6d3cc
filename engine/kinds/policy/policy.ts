import { isDeepStrictEqual as equal } from 'node:util';
import type { JsonObject } from '../../../schemas/values/json.ts';
import type { Policy } from '../../../schemas/kinds/policy/policy.ts';
import type { ItemStatus } from '../../../schemas/status.ts';
import type { Backend, IdentityApi } from '../../../backends/contract/backend.ts';
import { asAuthorMeans, unsupported } from '../../../backends/contract/capabilities.ts';
import { canonicalPolicy, portablePolicy } from '../../../s3-documents/policy.ts';
import { permanent } from '../../../failures/failure.ts';
import type { Reconciler } from '../../loop/reconciler.ts';
import { alreadyExists } from '../../loop/refusals.ts';
import { deletion, refuse, type Action } from '../../loop/action.ts';
import { theirs } from '../../store/survey.ts';
import { newSweepingRights } from '../../../access/sweeping-rights.ts';

interface Desired {
  name: string;
  document: JsonObject;
  adopt: boolean;
}

export function identitiesOf({ identities, capabilities }: Backend, what: 'policies' | 'users'): IdentityApi {
  if (!identities) throw unsupported(capabilities, what);
  return identities;
}

export const policyReconciler: Reconciler<Policy, ItemStatus, Desired, JsonObject | undefined> = {
  forTeams: 'closed',

  async resolve({ spec }, { backend, inputs, mode }) {
    identitiesOf(backend, 'policies');
    if (backend.capabilities.builtInPolicies.has(spec.name)) {
      throw permanent(
        'Protected',
        `${spec.name} is built into the server: attach it without declaring it, or choose another name`,
        ['spec', 'name'],
      );
    }
    return {
      name: spec.name,
      document: asAuthorMeans(await inputs.policy(spec.document, ['spec', 'document']), backend.capabilities),
      adopt: Boolean(spec.adopt || mode.adopts),
    };
  },

  observe: ({ name }, _status, { backend }) => identitiesOf(backend, 'policies').readPolicy(name),

  plan({ name, document, adopt }, actual, status) {
    const [before, after] = [actual && canonicalPolicy(actual), canonicalPolicy(document)];
    if (equal(before, after)) return { actions: [], facts: { owned: true } };
    if (actual && !status.owned && !adopt) return refuse(alreadyExists(`policy ${name}`, 'with another document'));
    const gained = newSweepingRights(actual, document);
    const write: Action<ItemStatus> = {
      verb: actual ? 'update' : 'create',
      id: 'document',
      before,
      after,
      risk: gained.length > 0 ? `the policy gives ${gained.join(', ')}` : undefined,
      droppable: actual !== undefined,
      protects: actual !== undefined,
      outcome: { owned: true },
      ends: actual && { rights: { policy: { name, document } } },
      // No intent is needed: after a crash, the document itself shows whether the policy is ours.
      run: ({ backend }) =>
        identitiesOf(backend, 'policies')
          .writePolicy(name, document)
          .then(() => ({ owned: true })),
    };
    return { actions: [write], facts: actual ? undefined : { owned: undefined } };
  },

  async survey(survey) {
    const { identities, capabilities } = survey.backend;
    return theirs(await identities?.listPolicies()).flatMap(([name, policy]) => {
      const stock = capabilities.builtInPolicies.get(name);
      const entry = { name, document: { inline: portablePolicy(policy) } };
      if (!stock) return survey.entry('Policy', entry);
      if (!equal(canonicalPolicy(stock), canonicalPolicy(policy)))
        survey.leaveOut(
          'Policy',
          name,
          `it is built in, and differs from the usual one: ${JSON.stringify(entry.document.inline)}`,
        );
      return [];
    });
  },

  ownership: {
    claim: ({ name }) => ({ name }),
    namesOf: ({ spec }) => [spec.name],
    inherit: (_predecessor, ours) => ({ ...ours, owned: true }),
  },

  removal: {
    toRemove: ({ spec }) => (spec.deletionPolicy === 'Delete' ? `policy ${spec.name}` : undefined),
    async plan({ spec: { name } }, { backend }) {
      const identities = identitiesOf(backend, 'policies');
      const remove = deletion<ItemStatus>(`policy ${name}`, () => identities.removePolicy(name));
      const ends = { rights: { policy: { name, document: undefined } } };
      return { actions: (await identities.readPolicy(name)) ? [{ ...remove, ends }] : [] };
    },
  },
};
