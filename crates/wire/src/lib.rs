//! Salt's protocol: ZMTP, cryptography, messages and event sockets.
