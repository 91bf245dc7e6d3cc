import { after, describe } from 'node:test';
import { stopAll } from '../support/processes.ts';
import { startOldestMinio } from '../support/programs/servers.ts';
import { contract } from './contract.ts';

after(stopAll);

const server = await startOldestMinio();
describe('the oldest MinIO', () => contract(server, startOldestMinio));
