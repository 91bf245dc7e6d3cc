import { FEATURES } from '../backends/contract/capabilities.ts';
import { connect } from '../backends/connect.ts';
import { ServerSession, type OpenStore } from '../engine/store/server-session.ts';
import { descriptorOf, type Item } from '../schemas/kinds/items.ts';
import { storeKeyOf } from '../schemas/kinds/definitions.ts';
import { API_VERSION } from '../schemas/resource.ts';
import { ALLOWABLE } from '../schemas/kinds/object-store/sharing.ts';

/** RustFS has every kind, and checking an item makes no call. */
const ADDRESS = { backend: 'rustfs', endpoint: 'http://unknown.invalid', credsSecret: { name: '' } } as const;
const RUSTFS = connect(ADDRESS, {
  transport: () => Promise.reject(new Error('no server')),
  rootKeys: () => Promise.resolve({ accessKey: '', secretKey: '' }),
});
const ANY_SERVER = { ...RUSTFS, capabilities: { ...RUSTFS.capabilities, supports: FEATURES } };

/** Stands in for a store that is not in the files, which may have and allow whatever a store can. */
export function anyStoreFor(item: Item): OpenStore {
  const [namespace, name = ''] = storeKeyOf(item).split('/');
  const targets = descriptorOf(item).refersTo?.EventTarget?.names(item.spec);
  const eventTargets = Array.isArray(targets) ? targets : [];
  const sharing = {
    namespaceSelector: {},
    allowAnonymous: true,
    allow: [...ALLOWABLE],
    eventTargets,
    limits: { allowCompliance: true },
  };
  return {
    store: {
      apiVersion: API_VERSION,
      kind: 'ObjectStore',
      metadata: { namespace, name },
      spec: { ...ADDRESS, sharing },
    },
    session: new ServerSession(ANY_SERVER, undefined),
    clusterId: undefined,
  };
}
