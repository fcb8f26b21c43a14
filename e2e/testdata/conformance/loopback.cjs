// The suite's mock servers listen on every interface. Loaded before it, this keeps them to loopback.
// Giving listen a host would make it asynchronous, and the mocks read their ports at once.
const { Server } = require("node:net");

const bind = Server.prototype._listen2;
if (!bind) throw new Error("this Node.js binds in another way, so the mocks cannot be confined");
Server.prototype._listen2 = function (address, port, family, ...rest) {
  bind.call(this, "127.0.0.1", port, 4, ...rest);
  if (this.address()?.address !== "127.0.0.1") process.abort();
};
