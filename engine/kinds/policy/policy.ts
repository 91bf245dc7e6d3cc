import equal from 'fast-deep-equal';
import type { JsonObject } from '../../../schemas/json.ts';
import type { PolicySpec } from '../../../schemas/policy.ts';
import type { ItemStatus } from '../../../schemas/status.ts';
import type { Backend, IdentityApi } from '../../../backends/backend.ts';
import { unsupported } from '../../../backends/capabilities.ts';
import { canonicalPolicy } from '../../../s3-documents/policy.ts';
import { permanent } from '../../../failures/failure.ts';
import { alreadyExists, refuse, type Action, type Reconciler } from '../../reconciler.ts';

interface Desired {
  name: string;
  document: JsonObject;
  adopt: boolean;
}

export function identitiesOf({ identities, capabilities }: Backend, what: 'policies' | 'users'): IdentityApi {
  if (!identities) throw unsupported(capabilities, what);
  return identities;
}

export const policyReconciler: Reconciler<PolicySpec, ItemStatus, Desired, JsonObject | undefined> = {
  async resolve({ spec }, { backend, inputs, stateless }) {
    identitiesOf(backend, 'policies');
    if (backend.capabilities.builtInPolicies.includes(spec.name)) {
      throw permanent(
        'Protected',
        `${spec.name} is built into the server: attach it without declaring it, or choose another name`,
        ['spec', 'name'],
      );
    }
    return {
      name: spec.name,
      document: await inputs.policy(spec.document, ['spec', 'document']),
      adopt: Boolean(spec.adopt || stateless),
    };
  },

  claim: ({ name }) => ({ name }),
  namesOf: ({ spec }) => [spec.name],
  observe: ({ name }, _status, { backend }) => identitiesOf(backend, 'policies').readPolicy(name),

  plan({ name, document, adopt }, actual, status) {
    const [before, after] = [actual && canonicalPolicy(actual), canonicalPolicy(document)];
    if (equal(before, after)) return { actions: [], facts: { owned: true } };
    if (actual && !status.owned && !adopt) return refuse(alreadyExists(`policy ${name}`, 'with another document'));
    const write: Action<ItemStatus> = {
      verb: actual ? 'update' : 'create',
      field: 'document',
      before,
      after,
      droppable: actual !== undefined,
      run: ({ backend }) => identitiesOf(backend, 'policies').writePolicy(name, document),
    };
    return { actions: [write], intent: { owned: true } };
  },

  toRemove: ({ spec }) => (spec.deletionPolicy === 'Delete' ? `policy ${spec.name}` : undefined),

  async remove({ spec }, { backend }) {
    const identities = identitiesOf(backend, 'policies');
    if (await identities.readPolicy(spec.name)) await identities.removePolicy(spec.name);
  },
};
