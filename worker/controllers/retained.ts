import { setTimeout as sleep } from 'node:timers/promises';
import { reconcilerOf } from '../../engine/kinds/reconcilers.ts';
import { ITEM_KINDS, type Item, type ItemKind } from '../../schemas/items/all.ts';
import { storeKeyOf } from '../../schemas/kinds.ts';
import { shorten } from '../../schemas/limits.ts';
import { idOf } from '../../schemas/resource.ts';
import type { Services } from './services.ts';

/** The resource of a renamed entry needs a moment to have the key in its status. */
const LONGEST_WAIT_MS = 10_000;

/** `accessKeys`: those that worked when it went. */
async function warnOf(item: Item, accessKeys: string[], { view, events, settings }: Services): Promise<void> {
  await sleep(Math.min(settings.resyncMs, LONGEST_WAIT_MS), undefined, { ref: false });
  const isTakenOver = (accessKey: string): boolean =>
    [item.kind as ItemKind, 'AccessKey' as const]
      .flatMap((kind) => view.index.claiming(kind, accessKey))
      .some((other) => other.status?.serverId === item.status?.serverId);
  const left = accessKeys.filter((accessKey) => !isTakenOver(accessKey));
  if (left.length === 0) return;
  const message = `${idOf(item)} is gone and was retained, so the key ${left.join(' and ')} still works: to end it, apply it again with disabled: true or deletionPolicy: Delete, or delete it on the server`;
  // Nobody can describe a resource that is gone.
  const about = view.stores.cache.get(storeKeyOf(item)) ?? item;
  events.record(about, { type: 'Warning', reason: 'KeyRetained', message: shorten(message) });
}

/** `Retain` has no finalizer, so only the watch tells that such a resource has gone. */
export function warnOfRetainedKeys(services: Services): void {
  const { view, metrics } = services;
  for (const kind of ITEM_KINDS) {
    view.items[kind].cache.onChange((before, after) => {
      const accessKeys = (before && !after && reconcilerOf(before).retainedKeys?.(before)) || [];
      // An item also leaves the cache when its store goes to another shard.
      if (!before || accessKeys.length === 0 || view.shard.wantedFor(storeKeyOf(before)) !== view.shard.index) return;
      void metrics.leads().then((leads) => (leads ? warnOf(before, accessKeys, services) : undefined));
    });
  }
}
