import type { Script } from 'node:vm';

// An import of these would also load all that they load lazily, such as streams.
const fs = process.getBuiltinModule('node:fs');
const vm = process.getBuiltinModule('node:vm');

interface Chunk {
  script: Script;
  exports: unknown;
}

type ChunkCode = (
  exports: unknown,
  require: (name: string) => unknown,
  module: Chunk,
  file: string,
  folder: string,
) => void;

/** Loads the bundle's CommonJS files with the bytecode that the build saved for them, which Node's loader cannot do. */
export class Chunks {
  readonly #folder: string;
  readonly #bytecodeFolder: string;
  readonly #loaded = new Map<string, Chunk>();

  constructor(folder: string) {
    this.#folder = folder;
    // Bytecode is only good for the Node that made it. Any other compiles the source.
    this.#bytecodeFolder = `${folder}/bytecode/${process.version}-${process.platform}-${process.arch}`;
  }

  load(name: string): unknown {
    return (this.#loaded.get(name) ?? this.#evaluate(name)).exports;
  }

  /** Saves all that V8 has compiled of the loaded files so far. */
  saveBytecode(): void {
    fs.mkdirSync(this.#bytecodeFolder, { recursive: true });
    for (const [name, { script }] of this.#loaded) fs.writeFileSync(this.#bytecodeOf(name), script.createCachedData());
  }

  #bytecodeOf(name: string): string {
    return `${this.#bytecodeFolder}/${name}.bin`;
  }

  #evaluate(name: string): Chunk {
    const [filename, bytecode] = [`${this.#folder}/${name}`, this.#bytecodeOf(name)];
    const source = `(function (exports, require, module, __filename, __dirname) {\n${fs.readFileSync(filename, 'utf8')}\n})`;
    const cachedData = fs.existsSync(bytecode) ? fs.readFileSync(bytecode) : undefined;
    const chunk = { script: new vm.Script(source, { filename, lineOffset: -1, cachedData }), exports: {} };
    this.#loaded.set(name, chunk);
    (chunk.script.runInThisContext() as ChunkCode)(chunk.exports, this.#require, chunk, filename, this.#folder);
    return chunk;
  }

  readonly #require = (name: string): unknown => {
    if (name.startsWith('./')) return this.load(name.slice(2));
    const builtIn = process.getBuiltinModule(name);
    // Some packages try to require an optional one, and go on without it.
    if (!builtIn) throw Object.assign(new Error(`Cannot find module '${name}'`), { code: 'MODULE_NOT_FOUND' });
    return builtIn;
  };
}
