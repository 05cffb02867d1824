//! The orders in which programs store the 16 bytes of a UUID.

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ByteOrder {
    /// As the UUID is spelled.
    Standard,
    /// The first three groups are each reversed, as by .NET's `Guid` and in SQL Server.
    CSharp,
    /// Each half is reversed, as by MongoDB's legacy Java driver.
    Java,
    /// The third group comes first and the first comes third, as by MySQL's `UUID_TO_BIN(…, 1)`.
    Swapped,
}

impl ByteOrder {
    /// Each order, after its name as a `format`.
    pub const NAMED: [(&str, ByteOrder); 4] = [
        ("standard", ByteOrder::Standard),
        ("csharp", ByteOrder::CSharp),
        ("java", ByteOrder::Java),
        ("swapped", ByteOrder::Swapped),
    ];

    /// For each stored byte: its place in the UUID.
    fn places(self) -> [usize; 16] {
        match self {
            ByteOrder::Standard => std::array::from_fn(|place| place),
            ByteOrder::CSharp => [3, 2, 1, 0, 5, 4, 7, 6, 8, 9, 10, 11, 12, 13, 14, 15],
            ByteOrder::Java => [7, 6, 5, 4, 3, 2, 1, 0, 15, 14, 13, 12, 11, 10, 9, 8],
            ByteOrder::Swapped => [6, 7, 4, 5, 0, 1, 2, 3, 8, 9, 10, 11, 12, 13, 14, 15],
        }
    }

    /// The UUID that is stored as these bytes. `None` unless there are 16.
    pub fn read(self, stored: &[u8]) -> Option<u128> {
        let stored: [u8; 16] = stored.try_into().ok()?;
        let mut uuid = [0; 16];
        for (byte, place) in stored.into_iter().zip(self.places()) {
            uuid[place] = byte;
        }
        Some(u128::from_be_bytes(uuid))
    }

    pub fn write(self, uuid: u128) -> [u8; 16] {
        self.places().map(|place| uuid.to_be_bytes()[place])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_order_is_that_of_its_program() {
        let uuid = 0x00112233_4455_6677_8899_aabbccddeeff;
        let stored = [
            "00112233445566778899aabbccddeeff",
            "33221100554477668899aabbccddeeff",
            "7766554433221100ffeeddccbbaa9988",
            "66774455001122338899aabbccddeeff",
        ];
        for ((_, order), stored) in ByteOrder::NAMED.into_iter().zip(stored) {
            assert_eq!(hex::encode(order.write(uuid)), stored);
            assert_eq!(order.read(&order.write(uuid)), Some(uuid));
        }
    }
}
