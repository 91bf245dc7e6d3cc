import type { Item } from '../../schemas/kinds.ts';
import type { ObjectStore } from '../../schemas/object-store.ts';
import type { ItemStatus, Verdict } from '../../schemas/status.ts';
import type { ItemKind } from '../../schemas/tenant.ts';
import { connectionSecretsOf } from '../kube/connection-secrets.ts';
import { ObjectWriter } from '../kube/writes.ts';
import type { Inputs } from '../../engine/inputs.ts';
import type { Context, Grant, Reconciler } from '../../engine/reconciler.ts';
import { RECONCILERS } from '../../engine/kinds/reconcilers.ts';
import { storeKeyOf } from '../kube/api.ts';
import { publish } from './publish.ts';
import type { Services } from './services.ts';
import { grantOf } from '../../engine/sharing.ts';
import { inputsIn } from './store-sessions.ts';

/** One item and its surroundings, for the length of one reconcile. */
export class ItemRun {
  readonly item: Item;
  readonly services: Services;
  readonly reconciler: Reconciler;
  readonly writer: ObjectWriter<Item>;
  readonly inputs: Inputs;
  readonly store: ObjectStore | undefined;

  constructor(item: Item, services: Services) {
    const { client, view } = services;
    this.item = item;
    this.services = services;
    this.reconciler = RECONCILERS[item.kind as ItemKind];
    this.writer = new ObjectWriter(client, view.items[item.kind as ItemKind], item);
    this.inputs = inputsIn(client, item.metadata.namespace);
    this.store = view.stores.cache.get(storeKeyOf(item));
  }

  grantOn(store: ObjectStore): Grant {
    const { namespace } = this.item.metadata;
    return grantOf(store, namespace, this.services.view.namespace(namespace));
  }

  /** Throws if the store cannot be reached, or another cluster holds it. */
  async open(store: ObjectStore): Promise<{ context: Context; checkGuard: () => Promise<void> }> {
    const { client, sessions, peers, settings } = this.services;
    const { backend, guard } = await sessions.open(store);
    const checkGuard = async (): Promise<void> => guard?.check(backend);
    await checkGuard();
    const context: Context = {
      backend,
      inputs: this.inputs,
      clusterId: settings.clusterId,
      grant: this.grantOn(store),
      declared: (kind, name) => peers.declared(this.item, kind, name),
      connectionSecrets: connectionSecretsOf(client, this.item),
    };
    return { context, checkGuard };
  }

  publish(remembered: ItemStatus, verdict: Verdict): Promise<void> {
    const status = { ...remembered, inputs: this.inputs.versions };
    const { conditions = [], fields } =
      this.reconciler.describe?.(status, verdict, this.services.settings.clusterId) ?? {};
    return publish(this.writer, this.services.events, { ...status, ...fields }, verdict, conditions);
  }
}
