// Backups of the AccessKey's part of each side, and a server that refuses one grant.
const LEDGER = 'tnt.h.prod';

const isOfKey = ([name]) => name.startsWith('tnt.a.');
const isKeysEntry = ([name, text]) => name.startsWith('handed-over/') || /"kind":"AccessKey"/.test(text);

function replaceKeys(map, saved) {
  for (const [name] of [...map].filter(isOfKey)) map.delete(name);
  for (const [name, value] of saved) map.set(name, value);
}

function put(map, name, value) {
  if (value) map.set(name, value);
  else map.delete(name);
}

/** Moves: one that takes a backup of either side, and those that restore one. */
export function restoresOf(world) {
  let [ofEtcd, ofServer] = [];
  const backUp = () => {
    const { server, items, connectionSecrets } = world;
    const { users, policies } = server.admin;
    ofEtcd = structuredClone([items.get('key'), connectionSecrets.get('team/key')]);
    const keys = [users, policies].map((map) => [...map].filter(isOfKey));
    ofServer = { server, saved: structuredClone([...keys, server.buckets.get(LEDGER)]) };
  };
  const restoreEtcd = () => {
    if (!ofEtcd) return backUp();
    const [item, secret] = structuredClone(ofEtcd);
    put(world.items, 'key', item);
    put(world.connectionSecrets, 'team/key', secret);
  };
  const restoreAsVelero = () => {
    const { kind, spec, metadata } = world.items.get('key') ?? {};
    if (!spec || metadata.deletionTimestamp || world.terminating.has('team')) return;
    world.items.delete('key');
    world.apply(kind, 'team', 'key', spec);
    delete world.connectionSecrets.get('team/key')?.uid;
  };
  const restoreServer = () => {
    if (!ofServer) return backUp();
    const { server, saved } = ofServer;
    const [users, policies, ledger] = structuredClone(saved);
    replaceKeys(server.admin.users, users);
    replaceKeys(server.admin.policies, policies);
    // The other users and buckets stay as they are now, and so must their entries.
    const now = server.buckets.get(LEDGER);
    if (!now) return put(server.buckets, LEDGER, ledger);
    for (const [name] of [...now.objects].filter(isKeysEntry)) now.objects.delete(name);
    for (const [name, text] of [...(ledger?.objects ?? [])].filter(isKeysEntry)) now.objects.set(name, text);
  };
  const refuseGrants = () => (world.network.refusesGrants = !world.network.refusesGrants);
  return {
    ofCluster: [backUp, restoreEtcd, restoreEtcd, restoreAsVelero],
    ofServer: [backUp, restoreServer, refuseGrants],
  };
}
