import assert from 'node:assert/strict'
import { CommandExitError, Sandbox, Secret, Volume } from 'e2b'
import { Sandbox as Interpreter } from '@e2b/code-interpreter'

const programs = {
  async core() {
    const sbx = await Sandbox.create('minimal', { metadata: { 'a b': 'é&=' } })
    const listed = await Sandbox.list({ query: { metadata: { 'a b': 'é&=' } } }).nextItems()
    assert.deepEqual(listed.map((each) => each.sandboxId), [sbx.sandboxId])

    const changed = Promise.withResolvers()
    const watch = await sbx.files.watchDir('.', changed.resolve)
    await sbx.files.write([{ path: 'say "é"', data: 'text' }])
    assert.equal((await changed.promise).name, 'say "é"')
    await watch.stop()
    assert.equal((await sbx.commands.run('cat say*')).stdout, 'text')
    assert.equal(await (await fetch(await sbx.downloadUrl('say "é"'))).text(), 'text')
    await assert.rejects(sbx.commands.run('exit 3'), CommandExitError)

    let shown = ''
    const terminal = await sbx.pty.create({ cols: 99, rows: 9, onData: (data) => void (shown += Buffer.from(data)) })
    await sbx.pty.sendInput(terminal.pid, Buffer.from('stty size; exit\n'))
    await terminal.wait()
    assert.match(shown, /9 99/)
    assert.ok(await sbx.kill())
    assert.ok(!(await sbx.isRunning()))
  },

  async cells() {
    const sbx = await Interpreter.create()
    const done = await sbx.runCode("x = 6; print('é' * 200_000); x * 7")
    assert.deepEqual([done.logs.stdout.join(''), done.text], ['é'.repeat(200_000) + '\n', '42'])
    const context = await sbx.createCodeContext()
    assert.equal((await sbx.runCode('x', { context })).error.name, 'NameError')
    await sbx.removeCodeContext(context)
    const [result] = (await sbx.runCode('import matplotlib.pyplot as plt; plt.plot([1, 4]); plt.show()')).results
    assert.ok(result.png.startsWith('iVBOR'))
    await sbx.kill()
  },

  async storage() {
    const volume = await Volume.create('from-javascript')
    await volume.writeFile('/note', 'text')
    const sbx = await Sandbox.create('minimal', { volumeMounts: { '/data': volume } })
    await sbx.pause()
    assert.equal(await (await Sandbox.connect(sbx.sandboxId)).files.read('/data/note'), 'text')
    await sbx.kill()
    assert.ok(await Volume.destroy(volume.volumeId))
    await Secret.create('FROM_JAVASCRIPT', 'a long value', { metadata: { hosts: 'api.example.org' } })
    assert.ok(await Secret.destroy('FROM_JAVASCRIPT'))
  },
}

await programs[process.argv[2]]()
