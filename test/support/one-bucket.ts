import { Simulation } from '../model/simulation.ts';
import { seededRandom } from './random.ts';

/** One Bucket, with a way to answer in the server's place. */
export async function oneBucket(namespace, spec) {
  const world = new Simulation(seededRandom(0));
  const { server } = world;
  world.editStore({ sharing: { namespaces: ['team'] } });
  await world.checkStore();
  const naming = namespace === 'storage' ? 'Exact' : undefined;
  const apply = (changed) => world.apply('Bucket', namespace, 'data', { naming, ...changed });
  const reconcile = () => world.reconcile('data', 0);
  const handle = server.handle.bind(server);
  const intercept = (pattern, answer, times = 1) => {
    server.handle = (request) => {
      if (!pattern.test(`${request.method} ${request.path}`) || times-- <= 0) return handle(request);
      return answer(() => handle(request));
    };
  };
  apply(spec);
  return { world, server, apply, reconcile, intercept, status: () => world.items.get('data').status };
}
