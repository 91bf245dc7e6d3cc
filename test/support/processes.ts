import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { freePort } from './ports.ts';
import { ROOT } from './tools.ts';

export const CLI = join(ROOT, 'dist/cli/main.js');

const running = new Set();
let scratch;

process.on('exit', () => {
  for (const child of running) child.kill('SIGKILL');
  if (scratch) rmSync(scratch, { recursive: true, force: true, maxRetries: 10 });
});
for (const signal of ['SIGINT', 'SIGTERM']) process.on(signal, () => process.exit(130));

/** A folder that goes when this process does. */
export function tempDir() {
  scratch ??= mkdtempSync(join(tmpdir(), 'tenantry-'));
  return mkdtempSync(join(scratch, 'd'));
}

export function tempFile(name, content) {
  const path = join(tempDir(), name);
  writeFileSync(path, content);
  return path;
}

/** Retries until `check` stops throwing and returns something other than false. */
export async function eventually(check, timeoutMs = 120_000, pauseMs = 50) {
  const deadline = Date.now() + timeoutMs;
  for (let tries = 1; ; tries++) {
    try {
      const value = await check();
      if (value !== false) return value;
      throw new Error(`still false: ${check}`);
    } catch (error) {
      if (Date.now() > deadline) throw error;
    }
    // Asking often takes the processor from whatever is awaited.
    await sleep(Math.max(pauseMs, Math.min(tries * pauseMs * 0.5, 300)));
  }
}

/** Programs get no setting that the caller's shell happens to have. */
const environment = (env) => ({ PATH: process.env.PATH, HOME: tempDir(), ...env });

/** A long-running program that can be stopped and started again. */
export class Daemon {
  output = '';
  child;

  constructor(command, args, env, isUp) {
    Object.assign(this, { command, args, env, isUp });
  }

  get running() {
    return running.has(this.child);
  }

  async start() {
    const child = (this.child = spawn(this.command, this.args, {
      env: environment(this.env),
      stdio: ['ignore', 'pipe', 'pipe'],
    }));
    running.add(child);
    this.exited = once(child, 'exit').finally(() => running.delete(child));
    for (const stream of [child.stdout, child.stderr]) stream.on('data', (chunk) => (this.output += chunk));
    const up = await eventually(async () => (this.running ? this.isUp(this) : 'exited'), 120_000).catch(() => 'exited');
    if (up === 'exited') throw new Error(`${this.command} did not start:\n${this.output.slice(-3000)}`);
    return this;
  }

  /** Resolves to the exit code. */
  async stop(signal = 'SIGKILL') {
    this.child?.kill(signal);
    return (await this.exited)?.[0];
  }
}

export async function stopAll() {
  await Promise.all([...running].map((child) => child.kill('SIGKILL') && once(child, 'exit')));
}

export async function run(command, args, { input, env, cwd } = {}) {
  const child = spawn(command, args, { env: environment(env), cwd });
  const result = { stdout: '', stderr: '' };
  for (const name of ['stdout', 'stderr'])
    child[name].setEncoding('utf8').on('data', (chunk) => (result[name] += chunk));
  child.stdin.on('error', () => undefined).end(input);
  const [code] = await once(child, 'close');
  return { ...result, code };
}

export async function mustRun(command, args, options) {
  const { code, stdout, stderr } = await run(command, args, options);
  if (code !== 0) throw new Error(`${command} ${args.join(' ')} exited ${code}:\n${stderr}${stdout}`);
  return stdout;
}

export const tenantry = (args, options) => run(process.execPath, [CLI, ...args], options);

export const answers = (url) => () => fetch(url).then((reply) => reply.ok);

/** `tenantry serve`, `function`, `sts` or `worker`, on loopback. */
export async function startTenantry(args, env = {}, nodeArgs = []) {
  const port = env.PORT ?? (await freePort());
  const url = `http://127.0.0.1:${port}`;
  const speaksHttp = args[0] !== 'function' && !env.TLS_SERVER_CERTS_DIR;
  const isUp = speaksHttp ? answers(`${url}/readyz`) : ({ output }) => output.includes('listening');
  const daemon = new Daemon(
    process.execPath,
    [...nodeArgs, CLI, ...args],
    { BIND_ADDRESS: '127.0.0.1', PORT: port, ...env },
    isUp,
  );
  return Object.assign(await daemon.start(), {
    port,
    url,
    metrics: () => fetch(`${url}/metrics`).then((reply) => reply.text()),
  });
}
