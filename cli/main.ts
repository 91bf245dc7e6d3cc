// The entry when running from source. That of the bundle is bundle/main.ts.
import { run } from './run.ts';

await run();
