//! Makes random frames with an address or a secret in every place that can hold one.
//!
//! The shape of a frame and its secrets come from separate seeds, so two frames can differ in their secrets alone.

use fastrand::Rng;

pub(super) struct Maker {
    shape: Rng,
    secrets: Rng,
    /// Every MAC and IP address that has been put in the frame.
    pub addresses: Vec<Vec<u8>>,
    /// Every payload, name and key that has been put in the frame.
    pub secret_runs: Vec<Vec<u8>>,
}

impl Maker {
    pub(super) fn new(shape_seed: u64, secret_seed: u64) -> Maker {
        let (shape, secrets) = (Rng::with_seed(shape_seed), Rng::with_seed(secret_seed));
        Maker { shape, secrets, addresses: Vec::new(), secret_runs: Vec::new() }
    }

    /// A number below `count`.
    pub(super) fn pick(&mut self, count: usize) -> usize {
        self.shape.usize(..count)
    }

    /// Letters, so that it also serves as a name.
    pub(super) fn secret(&mut self, len: usize) -> Vec<u8> {
        let secret: Vec<_> = (0..len).map(|_| self.secrets.u8(b'p'..=b'z')).collect();
        self.secret_runs.push(secret.clone());
        secret
    }

    pub(super) fn payload(&mut self) -> Vec<u8> {
        let len = self.pick(80);
        self.secret(len)
    }

    fn address(&mut self, start: &[u8], len: usize) -> Vec<u8> {
        let mut address = start.to_vec();
        address.resize_with(len, || self.shape.u8(1..255));
        self.addresses.push(address.clone());
        address
    }

    pub(super) fn mac(&mut self) -> Vec<u8> {
        let first = self.shape.u8(..) & 0xfe;
        self.address(&[first], 6)
    }

    pub(super) fn ipv4(&mut self) -> Vec<u8> {
        let starts: [&[u8]; 6] = [&[10], &[192, 168], &[172, 20], &[169, 254], &[93], &[203]];
        let start = starts[self.pick(starts.len())];
        self.address(start, 4)
    }

    /// Most of these hold another address.
    pub(super) fn ipv6(&mut self) -> Vec<u8> {
        let (ipv4, mac) = (self.ipv4(), self.mac());
        let start = match self.pick(7) {
            0 => [&b"\xfe\x80\0\0\0\0\0\0"[..], &mac[..3], b"\xff\xfe", &mac[3..]].concat(),
            1 => [&[0; 10][..], b"\xff\xff", &ipv4].concat(),
            2 => [&b"\0\x64\xff\x9b"[..], &[0; 8], &ipv4].concat(),
            3 => [&b"\x20\x02"[..], &ipv4].concat(),
            4 => [&b"\x20\x01\x0d\xb8\0\0\0\0\0\0\x5e\xfe"[..], &ipv4].concat(),
            5 => vec![0xfd],
            _ => vec![0x2a],
        };
        let address = self.address(&start, 16);
        self.addresses.push(address[12..].to_vec());
        address
    }
}

/// Joins pieces of bytes.
macro_rules! bytes {
    ($($piece:expr),* $(,)?) => { [$(&$piece[..]),*].concat() };
}
pub(super) use bytes;

pub(super) fn be16(number: usize) -> [u8; 2] {
    (number as u16).to_be_bytes()
}

/// `covered`, with the Internet checksum (RFC 1071) of `pseudo_header` and itself at `offset`.
pub(super) fn with_checksum(pseudo_header: &[u8], mut covered: Vec<u8>, offset: usize) -> Vec<u8> {
    let all = bytes![pseudo_header, covered, [0]];
    let sum: u32 = all.chunks_exact(2).map(|word| u32::from(word[0]) << 8 | u32::from(word[1])).sum();
    let checksum = 0xffff - (sum % 0xffff) as usize;
    covered[offset..offset + 2].copy_from_slice(&be16(checksum));
    covered
}
